// Prefix reductions, with and without a `parallel` of their own, down to no iteration.
#include "check.h"

enum { MOST = 150 };

int main(void) {
  const int counts[] = {MOST, 2, 1, 0};
  for (int trial = 0; trial < 4; trial++) {
    const int count = counts[trial];
    int sums[MOST], sum = 0, before[2][MOST], peaks[2][MOST], totals[2], total_peaks[2];
#pragma omp target map(tofrom : sum) map(from : sums)
#pragma omp parallel for reduction(inscan, + : sum)
    for (int i = 0; i < count; i++) {
      sum += i + 1;
#pragma omp scan inclusive(sum)
      sums[i] = sum;
    }

#pragma omp target teams num_teams(2) map(from : before, peaks, totals, total_peaks)
    {
      const int team = omp_get_team_num();
      int *const total = &totals[team], running = 0, peak = 0;
#pragma omp parallel num_threads(40)
#pragma omp for reduction(inscan, + : running) reduction(inscan, max : peak)
      for (int i = 0; i < count; i++) {
        before[team][i] = running, peaks[team][i] = peak;
#pragma omp scan exclusive(running, peak)
        running += team + 1, peak = i * 7 % 23;
      }
      *total = running, total_peaks[team] = peak;
    }

    int peak = 0;
    for (int i = 0; i < count; i++) {
      EXPECT(sums[i], (i + 1) * (i + 2) / 2);
      EXPECT(before[0][i] + 1000 * before[1][i], 2001 * i);
      if (i > 0) EXPECT(peaks[i % 2][i], peak);
      if (i * 7 % 23 > peak) peak = i * 7 % 23;
    }
    EXPECT(sum, count * (count + 1) / 2);
    EXPECT(totals[1], 2 * count);
    EXPECT(total_peaks[0], peak);
  }
  return verdict();
}
