// Tasks as clang makes them. env: OMP_MAX_TASK_PRIORITY=9
#include "check.h"
#include <pthread.h>

#ifdef LIBOMP // It fails on an untied task that is undeferred.
#define untied
#endif

static int fibonacci(int n) {
  if (n < 2) return n;
  int a, b;
#pragma omp task shared(a) untied final(n < 5)
  {
#pragma omp taskyield
    a = fibonacci(n - 1);
  }
#pragma omp task shared(b) untied if (n % 3)
  b = fibonacci(n - 2);
#pragma omp taskwait
  return a + b;
}

static void descend(int depth, int *count) {
  next(count);
  if (depth > 0) {
#pragma omp task if (depth % 5)
    descend(depth - 1, count);
  }
}

static void groups_wait_for_long_lines(void) {
  int count = 0;
#pragma omp taskgroup
  descend(500, &count);
  CHECK(count == 501);
}

// A thread that ran a stranger while its task holds the lock would wait for itself.
static void waiting_tasks_run_only_descendants(void) {
  omp_lock_t lock;
  omp_init_lock(&lock);
  int count = 0;
  for (int i = 0; i < 300; i++) {
#pragma omp task shared(lock, count)
    {
      omp_set_lock(&lock);
#pragma omp task shared(count)
      count++;
#pragma omp taskyield
#pragma omp taskwait
      omp_unset_lock(&lock);
    }
  }
#pragma omp taskwait
  CHECK(count == 300);
  omp_destroy_lock(&lock);
}

static void dependences(void) {
  static int cells[600], set, sum;
  omp_depend_t object;
#pragma omp depobj(object) depend(inout : sum)
  for (int round = 1; round <= 3; round++) {
    for (int i = 0; i < 600; i++) {
#pragma omp task depend(in : cells[i]) depend(out : cells[i]) depend(inoutset : set)
      cells[i]++, next(&set);
    }
#pragma omp task depend(in : set) depend(depobj : object)
    sum += set;
#pragma omp task depend(iterator(i = 0 : 600), in : cells[i]) depend(mutexinoutset : sum)
    sum += cells[0] + cells[599];
#pragma omp task depend(inout : omp_all_memory)
    CHECK(sum == 602 * round), sum = 0;
  }
#pragma omp taskwait depend(in : cells[7])
  CHECK(sum == 0 && set == 1800);
#pragma omp depobj(object) destroy
#pragma omp taskwait
}

static int is_fulfilled;

static void *fulfil_later(void *event) {
  usleep(3000);
  next(&is_fulfilled);
  omp_fulfill_event((omp_event_handle_t)event);
  return 0;
}

static void detached(void) {
  omp_event_handle_t event;
  pthread_t thread;
  int order = 0;
#pragma omp task detach(event) depend(out : order) shared(order)
  order = 1;
  pthread_create(&thread, 0, fulfil_later, (void *)event);
#pragma omp task depend(inout : order) shared(order)
  order = 10 * order + peek(&is_fulfilled);
#pragma omp task detach(event)
  omp_fulfill_event(event);
#pragma omp taskwait
  CHECK(order == 11);
  pthread_join(thread, 0);
}

static void taskloops(void) {
  int tasks = 0, is_new = 1, last = 0, sum = 0;
#pragma omp taskloop grainsize(strict : 30) firstprivate(is_new) lastprivate(last) shared(tasks)
  for (int i = 200; i > 0; i -= 2) {
    if (is_new) CHECK((200 - i) % 60 == 0), next(&tasks);
    is_new = 0, last = i;
  }
  CHECK(tasks == 4 && last == 2);
#pragma omp taskloop reduction(+ : sum)
  for (unsigned i = 0; i < 99; i++) sum += i;
  CHECK(sum == 4851);
}

// Clang's code works only if the group's own thread has run one of the tasks. On libomp that is luck.
static void reduction_of_run_time_length(int length) {
  int sums[length], gate;
  memset(sums, 0, sizeof sums);
#pragma omp task depend(out : gate)
  usleep(1000);
#pragma omp taskgroup task_reduction(+ : sums[0 : length])
  {
    for (int i = 0; i < 9; i++) {
#pragma omp task in_reduction(+ : sums[0 : length]) depend(in : gate)
      sums[i % length] += i;
    }
    usleep(20000);
  }
  CHECK(sums[0] == 9 && sums[2] == 15);
}

static void reduction_modifier(void) {
  int sum = 0, threads = 0;
#pragma omp parallel reduction(task, + : sum)
  {
    next(&threads), sum += 1000;
    for (int i = 0; i < 10; i++) {
#pragma omp task in_reduction(+ : sum)
      sum += i;
    }
  }
  CHECK(sum == 1045 * threads);
}

static void priorities(void) {
  int order[9], count = 0;
#pragma omp parallel num_threads(2)
  if (omp_get_thread_num() == 0) {
    for (int i = 0; i < 9; i++) {
#pragma omp task priority(1 + i * 4 % 9)
      order[next(&count)] = 1 + i * 4 % 9;
    }
#pragma omp taskwait
  } else {
    while (peek(&count) < 9) usleep(100);
  }
  for (int i = 0; i < 9; i++) CHECK(order[i] == 9 - i);
}

int main(void) {
#pragma omp parallel
#pragma omp single
  {
    CHECK(fibonacci(16) == 987);
    groups_wait_for_long_lines();
    waiting_tasks_run_only_descendants();
    dependences();
    detached();
    taskloops();
#ifndef LIBOMP
    reduction_of_run_time_length(3);
#endif
  }
  reduction_modifier();
  priorities();
  puts("ok");
}
