// Tasks take part in the reductions of their region or loop, and `affinity` changes nothing.
#include "check.h"

#pragma omp declare target
static void fold_into(int *row) {
#pragma omp taskgroup task_reduction(+ : row[0 : 8])
  for (int k = 0; k < 16; k++) {
#pragma omp task in_reduction(+ : row[0 : 8]) affinity(row[0 : 8])
    row[k % 8] += k;
  }
}
#pragma omp end declare target

int main(void) {
  int votes = 0;
#pragma omp target map(tofrom : votes)
#pragma omp parallel num_threads(6) reduction(task, + : votes)
#pragma omp single
  for (int k = 1; k <= 10; k++) {
#pragma omp task in_reduction(+ : votes)
    votes += k;
  }
  EXPECT(votes, 55);

  // Every thread makes tasks, and adds for itself too.
  int sum = 7, bins[4] = {0};
#pragma omp target parallel num_threads(40) map(tofrom : sum, bins)
  {
#pragma omp for reduction(task, + : sum, bins[0 : 4])
    for (int i = 0; i < 100; i++) {
      sum++;
#pragma omp task in_reduction(+ : sum, bins[0 : 4])
      sum += i, bins[i % 4]++;
#pragma omp taskloop in_reduction(+ : sum) num_tasks(2)
      for (int k = 0; k < 3; k++) sum += k;
    }
  }
  EXPECT(sum, 7 + 100 + 4950 + 300);
  for (int k = 0; k < 4; k++) EXPECT(bins[k], 25);

  int row[8] = {0};
#pragma omp target map(tofrom : row)
  fold_into(row);
  for (int k = 0; k < 8; k++) EXPECT(row[k], 2 * k + 8);
  return verdict();
}
