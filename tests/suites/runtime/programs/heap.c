// Blocks of the image's heap never overlap, can be used again, and run out without harm.
#include <stddef.h>

#include "check.h"

#pragma omp declare target
void *omp_alloc(size_t, size_t), *omp_aligned_alloc(size_t, size_t, size_t), omp_free(void *, size_t);
double omp_get_wtime(void);
#pragma omp end declare target

int main(void) {
  int faults = 0;
#pragma omp target teams num_teams(2) thread_limit(48) map(tofrom : faults)
#pragma omp parallel
  {
    const int id = 1000 * omp_get_team_num() + omp_get_thread_num();
    for (int round = 0; round < 2; round++) {
      int *blocks[3];
      const int ends[3] = {id % 5, 30 + 9 * (id % 40), 700};
      for (int b = 0; b < 3; b++) {
        blocks[b] = omp_aligned_alloc(b == 2 ? 512 : 4, 4 * (ends[b] + 1), 0);
        blocks[b][0] = blocks[b][ends[b]] = 3 * id + b;
      }
#pragma omp barrier
      for (int b = 0; b < 3; b++) {
        if (blocks[b][0] != 3 * id + b || blocks[b][ends[b]] != 3 * id + b || (size_t)blocks[2] % 512) {
#pragma omp atomic
          faults++;
        }
        omp_free(blocks[b], 0);
      }
    }
  }
  EXPECT(faults, 0);

  int granted[2], too_large, is_monotonic;
#pragma omp target map(from : granted, too_large, is_monotonic)
  {
    const double start = omp_get_wtime();
    too_large = omp_alloc(33 << 20, 0) != NULL;
    for (int round = 0; round < 2; round++) {
      void *blocks[10];
      granted[round] = 0;
      for (int b = 0; b < 10; b++) granted[round] += (blocks[b] = omp_alloc(1000000, 0)) != NULL;
      for (int b = 0; b < 10; b++) omp_free(blocks[b], 0);
    }
    is_monotonic = omp_get_wtime() >= start;
  }
  EXPECT(too_large, 0);
  EXPECT(granted[0], 8);
  EXPECT(granted[1], 8);
  EXPECT(is_monotonic, 1);
  return verdict();
}
