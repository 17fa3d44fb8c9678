// Each iteration of a doacross nest sees what its sinks have done, under every schedule.
#include "check.h"

enum { ROWS = 23, COLUMNS = 9, NESTS = 7 };

#define STEP(grid, i, j)                                                                     \
  PRAGMA(omp ordered depend(sink : i - 1, j) depend(sink : i, j - 1) depend(sink : i - 1, j + 1)) \
  grid[i][j] = grid[i - 1][j] + 3 * grid[i][j - 1] + 5 * grid[i - 1][j + 1];                 \
  PRAGMA(omp ordered depend(source))

#define NEST(grid, ...)                                                                      \
  PRAGMA(omp for ordered(2) __VA_ARGS__)                                                     \
  for (int i = 1; i < rows; i++)                                                             \
    for (int j = 1; j < COLUMNS - 1; j++) {                                                  \
      STEP(grid, i, j)                                                                       \
    }

static unsigned grids[NESTS + 1][ROWS][COLUMNS];

int main(int argc, char **argv) {
  const int rows = ROWS * argc;
  for (int k = 0; k < (NESTS + 1) * ROWS * COLUMNS; k++) ((unsigned *)grids)[k] = k % (ROWS * COLUMNS);
  NEST(grids[NESTS])

  // With `nowait`, threads are in several nests at once.
#pragma omp target parallel num_threads(70) map(tofrom : grids)
  {
    NEST(grids[0], nowait)
    NEST(grids[1], schedule(static) collapse(2) nowait)
    NEST(grids[2], schedule(dynamic, 3) collapse(2) nowait)
    NEST(grids[3], schedule(guided))
  }
  // In a generic kernel, by a few threads and in a nested region.
#pragma omp target teams num_teams(2) map(tofrom : grids)
  if (omp_get_team_num() == 0) {
#pragma omp parallel num_threads(5)
    NEST(grids[4], schedule(static))
#pragma omp parallel num_threads(3)
    {
      NEST(grids[5], schedule(static, 2))
#pragma omp masked
#pragma omp parallel
      NEST(grids[6])
    }
  }
  for (int nest = 0; nest < NESTS; nest++)
    for (int k = 0; k < ROWS * COLUMNS; k++)
      EXPECT(grids[nest][k / COLUMNS][k % COLUMNS], grids[NESTS][k / COLUMNS][k % COLUMNS]);

  // Downwards, with a 64-bit counter, and with a critical section in each iteration.
  long chain[100] = {[98] = 1, [99] = 2}, count = 0;
#pragma omp target parallel for ordered(1) map(tofrom : chain, count)
  for (long i = 97; i >= 0; i--) {
#pragma omp critical
    count++;
#pragma omp ordered depend(sink : i + 2)
    chain[i] = chain[i + 2] + i;
#pragma omp ordered depend(source)
  }
  EXPECT(count, 98);
  EXPECT(chain[0], 1 + 48 * 49);
  EXPECT(chain[1], 2 + 49 * 49);
  return verdict();
}
