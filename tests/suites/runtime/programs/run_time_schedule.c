// `omp_set_schedule` belongs to its task, is inherited, and decides `schedule(runtime)`.
#include <omp.h>

#include "check.h"

enum { COUNT = 90, KINDS = 5 };

#pragma omp declare target
static long long in_force(void) {
  omp_sched_t kind;
  int chunk;
  omp_get_schedule(&kind, &chunk);
  return (long long)chunk << 32 | (unsigned)kind;
}
#pragma omp end declare target

int main(void) {
  const omp_sched_t kinds[KINDS] = {omp_sched_static, omp_sched_static, omp_sched_dynamic | omp_sched_monotonic,
                                    omp_sched_guided, omp_sched_auto};
  const int asked[KINDS] = {7, 0, 4, -1, 9}, chunks[KINDS] = {7, 0, 4, 1, 1};
  int owners[KINDS][COUNT], runs[KINDS][COUNT] = {0}, threads = 0;
  long long initial, inherited[KINDS], kept[KINDS], in_task;
#pragma omp target map(tofrom : runs, threads) map(from : owners, initial, inherited, kept, in_task)
  {
    initial = in_force();
    for (int k = 0; k < KINDS; k++) {
      omp_set_schedule(kinds[k], asked[k]);
#pragma omp parallel num_threads(6)
      {
#pragma omp for schedule(runtime)
        for (int i = 0; i < COUNT; i++) owners[k][i] = omp_get_thread_num(), runs[k][i]++;
        if (omp_get_thread_num() == omp_get_num_threads() - 1)
          inherited[k] = in_force(), threads = omp_get_num_threads();
        omp_set_schedule(omp_sched_dynamic, 99);
      }
#pragma omp task shared(in_task) if (k % 2)
      {
        omp_set_schedule(omp_sched_guided, 1000000);
        in_task = in_force();
      }
      kept[k] = in_force();
    }
  }
  EXPECT(initial, 1LL << 32 | omp_sched_static);
  EXPECT(in_task, 1000000LL << 32 | omp_sched_guided);
  for (int k = 0; k < KINDS; k++) {
    EXPECT(inherited[k], (long long)chunks[k] << 32 | (unsigned)kinds[k]);
    EXPECT(kept[k], inherited[k]);
    for (int i = 0; i < COUNT; i++) EXPECT(runs[k][i], 1);
  }
  for (int i = 0; i < COUNT; i++) {
    EXPECT(owners[0][i], i / 7 % threads);
    EXPECT(owners[1][i], i / (COUNT / threads));
    EXPECT(owners[2][i], owners[2][i / 4 * 4]);
  }
  return verdict();
}
