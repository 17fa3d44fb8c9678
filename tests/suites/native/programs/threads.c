// Thread-local variables, and atomic operations of each size under contention.
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>

enum { THREADS = 4, ROUNDS = 20000 };
static int shared_target = 11;
static _Thread_local long counter = 100;
static _Thread_local int *pointer = &shared_target;
static _Thread_local _Alignas(128) char zeros[1000];

static struct { _Atomic uint8_t byte, neighbour; _Atomic uint16_t half; } narrow;
static _Atomic int word, flags, toggles;
static long highest, plain;
static _Atomic double real;
static _Atomic unsigned __int128 wide;
static _Atomic struct triple { long a, b, c; } triple;
static atomic_flag lock = ATOMIC_FLAG_INIT;
static volatile int go;

static void *work(void *argument) {
  long number = (long)argument;
  while (!go) {}
  for (int i = 0; i < ROUNDS; i++) {
    counter += number + *pointer + zeros[i % 1000]++;
    narrow.byte += 3, narrow.neighbour -= 1, narrow.half += 7, word -= 2, flags |= 1 << number, toggles ^= i;
    real += 0.5, wide += (unsigned __int128)3 << 62;
    __atomic_fetch_max(&highest, number * i, __ATOMIC_RELAXED);
    struct triple old = triple;
    while (!atomic_compare_exchange_weak(&triple, &old, ((struct triple){old.a + 1, old.b + 2, old.a}))) {}
    while (atomic_flag_test_and_set_explicit(&lock, memory_order_acquire)) sched_yield();
    plain++;
    atomic_flag_clear_explicit(&lock, memory_order_release);
    atomic_thread_fence(memory_order_seq_cst);
  }
  return (void *)(counter + (uintptr_t)zeros % 128);
}

int main(void) {
  counter = 5;
  // The second round's threads must not inherit the first's variables.
  for (int round = 0; round < 2; round++) {
    pthread_t threads[THREADS];
    go = 0;
    for (long i = 0; i < THREADS; i++) pthread_create(&threads[i], 0, work, (void *)i);
    go = 1;
    for (int i = 0; i < THREADS; i++) {
      void *result;
      pthread_join(threads[i], &result);
      printf("%ld ", (long)result);
    }
  }
  struct triple last = atomic_exchange(&triple, ((struct triple){0}));
  printf("\n%ld %d %d %d %d %d %d\n", counter, narrow.byte, narrow.neighbour, narrow.half, word, flags, toggles);
  printf("%ld %ld %g %lu %ld %ld %ld\n", highest, plain, real, (long)(wide >> 64), last.a, last.b, last.c);
  wide = 9;
  unsigned __int128 expected = 8;
  int first = atomic_compare_exchange_strong(&wide, &expected, 1);
  printf("%d %d", first, (int)expected);
  printf(" %d", atomic_compare_exchange_strong(&wide, &expected, 2));
  printf(" %d\n", (int)atomic_exchange(&wide, 0));
}
