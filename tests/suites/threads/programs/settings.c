// Variables and routines. env: OMP_THREAD_LIMIT=9 OMP_MAX_ACTIVE_LEVELS=2 OMP_SCHEDULE=monotonic:dynamic,5 OMP_STACKSIZE=40M OMP_PLACES=threads OMP_PROC_BIND=close OMP_NUM_TEAMS=3
#define _GNU_SOURCE
#include "check.h"
#include <sched.h>
#include <sys/wait.h>

static void nesting(void) {
  int busy = 0, teams = 0;
#pragma omp parallel num_threads(3)
  {
    int outer = omp_get_thread_num();
    omp_set_num_threads(4);
#pragma omp parallel
    {
      int size = omp_get_num_threads();
      CHECK(omp_get_ancestor_thread_num(1) == outer && omp_get_team_size(1) == 3);
      CHECK(omp_get_team_size(0) == 1 && omp_get_team_size(3) == -1 && size <= 4);
      if (size > 1) {
#pragma omp parallel
        CHECK(omp_get_level() == 3 && omp_get_active_level() == 2 && omp_get_num_threads() == 1);
      }
      next(&busy);
#pragma omp barrier
#pragma omp master
      for (next(&teams); peek(&teams) < 3;) usleep(100);
    }
  }
  CHECK(busy == 9 && omp_get_thread_limit() == 9 && !omp_in_parallel());
}

static void touch_stack(void) {
  volatile char large[30 << 20];
  for (int i = sizeof large - 1; i >= 0; i -= 4096) large[i] = 1;
}

static void workers_have_their_stack_and_place(void) {
#pragma omp parallel num_threads(2)
  {
    int thread = omp_get_thread_num(), place = omp_get_place_num(), processor;
    if (thread == 1) touch_stack();
    CHECK(place == thread % omp_get_num_places() && omp_get_place_num_procs(place) == 1);
    omp_get_place_proc_ids(place, &processor);
    CHECK(sched_getcpu() == processor && omp_get_proc_bind() == omp_proc_bind_close);
    char text[12], expected[12];
    sprintf(expected, "00%d|  2|1  ", thread);
    CHECK(omp_capture_affinity(text, sizeof text, "%0.3n|%.3{num_threads}|%3L|%%") == 13);
    CHECK(strcmp(text, expected) == 0);
  }
}

static int count_threads(void) {
  int count = 0;
#pragma omp parallel num_threads(3)
  next(&count);
  return count;
}

static void a_child_process_has_workers(void) {
  CHECK(count_threads() == 3);
  int status = fork();
  if (status == 0) _exit(count_threads());
  wait(&status);
  CHECK(WEXITSTATUS(status) == 3);
}

int main(void) {
  omp_sched_t kind;
  int chunk, teams = 0;
  omp_get_schedule(&kind, &chunk);
  CHECK(kind == (omp_sched_dynamic | omp_sched_monotonic) && chunk == 5);
  double start = omp_get_wtime();
  usleep(2000);
  CHECK(omp_get_wtime() - start >= 0.001 && omp_get_wtick() > 0);
  workers_have_their_stack_and_place();
  nesting();
#pragma omp teams reduction(+ : teams) thread_limit(2)
#pragma omp parallel num_threads(5)
#pragma omp master
  teams += omp_get_num_teams() == 3 && omp_get_num_threads() <= 2;
  CHECK(teams == 3 && omp_get_max_teams() == 3);
  a_child_process_has_workers();
  puts("ok");
}
