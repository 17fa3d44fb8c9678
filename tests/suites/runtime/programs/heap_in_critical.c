// A thread that needs the heap inside `critical` does not wait for a team that wants the same lock.
#include "check.h"

#pragma omp declare target
__attribute__((noinline)) static int scratch(int **seat, int count) {
  int *mine = __builtin_alloca(count * sizeof *mine);
  *seat = mine;
  mine[count - 1] = 1;
  return (*seat)[count - 1];
}
#pragma omp end declare target

int main(int argc, char **argv) {
  enum { TEAMS = 6, THREADS = 3 };
  int *seats[TEAMS][THREADS][2], total = 0, threads = 0;
  // A pool has two blocks of this size, so some team has the reserve while others are under way.
  const int count = 600000 * argc;
#pragma omp target teams num_teams(TEAMS) map(alloc : seats) map(tofrom : total, threads)
#pragma omp parallel num_threads(THREADS)
  {
    int **const seat = seats[omp_get_team_num()][omp_get_thread_num()];
    int *held = __builtin_alloca((omp_get_team_num() % 2 ? 1 : count) * sizeof *held);
    seat[0] = held;
    for (int round = 0; round < 4; round++) {
#pragma omp critical
      total += scratch(&seat[1], count);
    }
#pragma omp atomic
    threads++;
  }
  EXPECT(total, 4 * threads);
  return verdict();
}
