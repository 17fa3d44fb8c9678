// Locks that nest, that are held across a barrier or a region, or that are taken far from their release.
#include <omp.h>

#include "check.h"

#define APART __attribute__((noinline)) static

#pragma omp declare target
APART void take_0(omp_lock_t *lock) { omp_set_lock(lock); }
#define DEEPER(n, below) APART void take_##n(omp_lock_t *lock) { take_##below(lock); }
DEEPER(1, 0) DEEPER(2, 1) DEEPER(3, 2) DEEPER(4, 3) DEEPER(5, 4)
DEEPER(6, 5) DEEPER(7, 6) DEEPER(8, 7) DEEPER(9, 8) DEEPER(10, 9)
APART void give_back(omp_lock_t *lock) { omp_unset_lock(lock); }

// The lock is taken and released within each call of a recursion.
APART void count_down(omp_nest_lock_t *lock, int *count, int depth) {
  if (depth) count_down(lock, count, depth - 1);
  omp_set_nest_lock(lock);
  ++*count;
  omp_unset_nest_lock(lock);
}

APART void wait_for(int *count, int wanted) { await(count, wanted); }
APART void raise_and_meet(int *flag, int raises) {
  if (raises) {
#pragma omp atomic write
    *flag = 1;
  }
#pragma omp barrier
}

void (*steps[2])(omp_lock_t *) = {take_10, give_back};
void (*waiter)(int *, int) = wait_for;
#pragma omp end declare target

int main(void) {
  omp_lock_t lock;
  omp_nest_lock_t nest;
  int threads = 0, count = 0, depths = 0, refusals = 0;
#pragma omp target map(from : lock, nest)
  omp_init_lock(&lock), omp_init_nest_lock(&nest);

#pragma omp target parallel num_threads(35) map(tofrom : nest, threads, count, depths)
  {
    omp_set_nest_lock(&nest), omp_set_nest_lock(&nest);
    depths += omp_test_nest_lock(&nest), threads++;
    omp_unset_nest_lock(&nest), omp_unset_nest_lock(&nest);
    count++;
    omp_unset_nest_lock(&nest);
    count_down(&nest, &count, 1);
  }
  EXPECT(depths, 3 * threads);
  EXPECT(count, 3 * threads);

  // Each end of the team in turn holds the lock while the others arrive, and sets the count.
#pragma omp target parallel num_threads(35) map(tofrom : lock, nest, count, refusals)
  for (int round = 0; round < 2; round++) {
    const int is_holder = omp_get_thread_num() == round * (omp_get_num_threads() - 1);
    if (is_holder) omp_set_lock(&lock), omp_set_nest_lock(&nest);
#pragma omp barrier
    if (is_holder) {
      count = 1;
      omp_unset_lock(&lock);
    } else {
      omp_set_lock(&lock);
      count++, refusals += !omp_test_nest_lock(&nest);
      omp_unset_lock(&lock);
    }
#pragma omp barrier
    if (is_holder) omp_unset_nest_lock(&nest);
  }
  EXPECT(count, threads);
  EXPECT(refusals, 2 * (threads - 1));

  // Through pointers and many calls, across a nested region, and in tasks and loops that do not wait.
  count = 0;
#pragma omp target parallel num_threads(35) map(tofrom : lock, count)
  {
    steps[0](&lock);
#pragma omp parallel
    count++;
    steps[1](&lock);
    for (int round = 0; round < 20; round++) {
#pragma omp for schedule(dynamic) nowait
      for (int i = 0; i < 2; i++) {
        if (i) omp_set_lock(&lock);
        if (i) count++, omp_unset_lock(&lock);
      }
    }
#pragma omp task
    take_3(&lock), count++, give_back(&lock);
  }
  EXPECT(count, 2 * threads + 20);

  // Polling through a pointer and in a task, and for what a function does before its barrier.
  int baton = 0, flag = 0;
#pragma omp target parallel num_threads(35) map(tofrom : baton, flag)
  {
    const int size = omp_get_num_threads(), above = size - 1 - omp_get_thread_num();
    waiter(&baton, above);
#pragma omp atomic
    baton++;
#pragma omp task
    await(&baton, size + above);
#pragma omp atomic
    baton++;
    if (above) await(&flag, 1);
    raise_and_meet(&flag, !above);
  }
  EXPECT(baton, 2 * threads);
  return verdict();
}
