// Cancellation as clang makes it. env: OMP_CANCELLATION=true
#include "check.h"

int main(void) {
  for (int round = 0; round < 5; round++) {
    int beyond = 0, later = 0, started = 0;
#pragma omp parallel
    {
#pragma omp cancel parallel if (omp_get_thread_num() == round % omp_get_num_threads())
#pragma omp barrier
      next(&beyond);
    }
#pragma omp parallel num_threads(3)
    {
#pragma omp for
      for (int i = 0; i < 3; i++)
        for (;;) {
#pragma omp cancel for if (i == round % 3)
#pragma omp cancellation point for
          usleep(100);
        }
#pragma omp for schedule(dynamic)
      for (int i = 0; i < 30; i++) {
#pragma omp cancel for if (i < 0)
#pragma omp cancellation point for
        next(&later);
      }
#pragma omp single
#pragma omp taskgroup
      for (int i = 0; i < 20; i++) {
#pragma omp task depend(inout : started)
        {
          started++;
#pragma omp cancel taskgroup if (i == 4)
        }
      }
    }
    CHECK(beyond == 0 && later == 30 && started == 5);
  }
  puts("ok");
}
