// The system calls of NVIDIA's GPUs, and locks within a warp.
#include <stdlib.h>

#include "check.h"

#pragma omp declare target
void omp_init_lock(void *), omp_set_lock(void *), omp_unset_lock(void *);
#pragma omp end declare target

int main(void) {
  int sum = 0, threads = 0;
  void *lock;
#pragma omp target map(tofrom : sum, threads) map(alloc : lock)
  {
    omp_init_lock(&lock);
    int *cells = malloc(40 * sizeof *cells);
#pragma omp parallel num_threads(40)
    {
      cells[omp_get_thread_num()] = 3;
      omp_set_lock(&lock);
      sum += cells[omp_get_thread_num()], threads++;
      omp_unset_lock(&lock);
    }
    free(cells);
    printf("%s %d %.1f\n", "from the GPU:", 42, 2.5);
  }
  EXPECT(sum, 3 * threads);
  EXPECT(threads > 0, 1);
  return verdict();
}
