// Atomic operations on complex numbers and structs lose no update and tear no value, even within a warp.
#include "check.h"

#pragma clang diagnostic ignored "-Watomic-alignment"

#define THREADS 150
#define BINS 5

typedef struct { int a, b, c; } triple;
typedef struct { char bytes[3]; } odd;

static void updates(void) {
  _Complex double sum = 0, bins[BINS] = {0}, turned = 1, before[THREADS];
  // The second number is not aligned for a 64-bit operation.
  struct { _Alignas(8) _Complex float aligned; float gap; _Complex float other; } small = {0};
  _Complex float *unknown = &small.aligned;
#pragma omp target teams distribute parallel for num_teams(3) map(sum, bins, turned, small) map(from : before)
  for (int i = 0; i < THREADS; i++) {
#pragma omp atomic capture
    { before[i] = sum; sum += __builtin_complex(1.0, -2.0); }
#pragma omp atomic
    bins[i % BINS] += __builtin_complex(1.0, (double)i);
#pragma omp atomic
    turned *= __builtin_complex(0.0, 1.0);
#pragma omp atomic
    small.other += __builtin_complex(2.0f, 1.0f);
    // One object, by the hardware's operation and by a call.
    if (i % 2) {
#pragma omp atomic
      small.aligned += __builtin_complex(1.0f, 3.0f);
    } else {
#pragma omp atomic
      *unknown += __builtin_complex(1.0f, 3.0f);
    }
  }
  EXPECT(sum == __builtin_complex(1.0, -2.0) * THREADS, 1);
  EXPECT(turned == -1, 1);
  EXPECT(small.other == __builtin_complex(2.0f, 1.0f) * THREADS, 1);
  EXPECT(small.aligned == __builtin_complex(1.0f, 3.0f) * THREADS, 1);
  int seen[THREADS] = {0};
  for (int i = 0; i < THREADS; i++) {
    bins[i % BINS] -= __builtin_complex(1.0, (double)i);
    EXPECT(__imag__ before[i], -2 * __real__ before[i]);
    EXPECT(seen[(unsigned)__real__ before[i] % THREADS]++, 0);
  }
  for (int bin = 0; bin < BINS; bin++) EXPECT(bins[bin] == 0, 1);
}

static void structs(void) {
  _Complex double latest = 0;
  triple counted = {0}, passed = {-1, -1, -1};
  odd bytes = {{0}};
  int torn = 0, total = 0;
#pragma omp target teams distribute parallel for num_teams(2) map(latest, counted, passed, bytes) reduction(+ : torn, total)
  for (int i = 0; i < THREADS; i++) {
    _Complex double found;
#pragma omp atomic write seq_cst
    latest = __builtin_complex((double)i, (double)-i);
#pragma omp atomic read
    found = latest;
    torn += __real__ found != -__imag__ found;

    triple old = {0}, next;
    do next = (triple){old.a + 1, old.b + i, old.c - 1};
    while (!__atomic_compare_exchange(&counted, &old, &next, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST));

    triple mine = {i, i, i};
    __atomic_exchange(&passed, &mine, &mine, __ATOMIC_ACQ_REL);
    torn += mine.a != mine.b || mine.b != mine.c, total += mine.a;

    odd was, wanted;
    __atomic_load(&bytes, &was, __ATOMIC_RELAXED);
    for (int tries = 0; tries < 1000; tries++) {
      wanted = (odd){{was.bytes[0] + 1, 0, was.bytes[2] + 1}};
      if (i % 8 || __atomic_compare_exchange(&bytes, &was, &wanted, 1, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) break;
    }
  }
  EXPECT(torn, 0);
  EXPECT(counted.a, THREADS);
  EXPECT(counted.b, THREADS * (THREADS - 1) / 2);
  EXPECT(counted.c, -THREADS);
  EXPECT(total + passed.a, THREADS * (THREADS - 1) / 2 - 1);
  EXPECT(bytes.bytes[0], (THREADS + 7) / 8);
  EXPECT(bytes.bytes[2], (THREADS + 7) / 8);
}

// Each thread waits for the one after it, and gets the address of a local from it.
static void handover(void) {
  struct baton { int *from; long turn; } baton = {0, 3};
  int values[4] = {0};
#pragma omp target parallel num_threads(4) map(baton, values)
  {
    int me = omp_get_thread_num(), local = 10 + me;
    struct baton seen, next = {&local, me - 1};
    do __atomic_load(&baton, &seen, __ATOMIC_ACQUIRE);
    while (seen.turn != me);
    if (seen.from) values[me] = *seen.from;
    __atomic_store(&baton, &next, __ATOMIC_RELEASE);
#pragma omp barrier
  }
  for (int i = 0; i < 3; i++) EXPECT(values[i], 11 + i);
}

int main(void) {
  updates(), structs(), handover();
  return verdict();
}
