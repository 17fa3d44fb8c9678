// Prints what each construct adds to the work inside it, in nanoseconds, by the method of the EPCC
// benchmarks: the time of many constructs around a short delay, less that of the delays alone.
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

enum { REPEATS = 500, SAMPLES = 101 };

__attribute__((noinline)) static void delay(void) {
  volatile unsigned state = 1;
  unsigned value = state;
  for (int i = 0; i < 64; i++) value = value * value + 1;
  state = value;
}

static void reference(void) {
  for (int i = 0; i < REPEATS; i++) delay();
}

static void parallel(void) {
  for (int i = 0; i < REPEATS; i++) {
#pragma omp parallel
    delay();
  }
}

static void loop(void) {
#pragma omp parallel
  for (int i = 0, threads = omp_get_num_threads(); i < REPEATS; i++) {
#pragma omp for
    for (int j = 0; j < threads; j++) delay();
  }
}

static void barrier(void) {
#pragma omp parallel
  for (int i = 0; i < REPEATS; i++) {
    delay();
#pragma omp barrier
  }
}

static void reduction(void) {
  int sum = 0;
  for (int i = 0; i < REPEATS; i++) {
#pragma omp parallel reduction(+ : sum)
    delay(), sum++;
  }
  if (sum != REPEATS * omp_get_max_threads()) abort();
}

static void task(void) {
#pragma omp parallel
  for (int i = 0; i < REPEATS; i++) {
#pragma omp task
    delay();
  }
}

static void task_from_one(void) {
#pragma omp parallel
#pragma omp master
  for (int i = REPEATS * omp_get_num_threads(); i > 0; i--) {
#pragma omp task
    delay();
  }
}

static void taskwait(void) {
#pragma omp parallel
  for (int i = 0; i < REPEATS; i++) {
#pragma omp task
    delay();
#pragma omp taskwait
  }
}

static int compare(const void *left, const void *right) {
  double a = *(const double *)left, b = *(const double *)right;
  return (a > b) - (a < b);
}

static double median_time(void (*test)(void)) {
  double times[SAMPLES];
  for (int i = 0; i < SAMPLES; i++) {
    double start = omp_get_wtime();
    test();
    times[i] = (omp_get_wtime() - start) * 1e9 / REPEATS;
  }
  qsort(times, SAMPLES, sizeof *times, compare);
  return times[SAMPLES / 2];
}

static void report(const char *name, void (*test)(void)) {
  printf("%.1f %s\n", median_time(test) - median_time(reference), name);
}

int main(void) {
  report("parallel", parallel);
  report("for", loop);
  report("barrier", barrier);
  report("reduction", reduction);
  report("task", task);
  report("task, all from one thread", task_from_one);
  report("task and taskwait", taskwait);
}
