// Every schedule with every width of counter, ordered and doacross loops, and distribute.
#include "check.h"

enum { MOST = 100 };
static int runs[MOST], owners[MOST], turn;

static void each_ran_once(int count, const char *loop) {
  for (int i = 0; i < MOST; i++) CHECK(runs[i] == (i < count) || !puts(loop));
  memset(runs, 0, sizeof runs);
  turn = 0;
}

#define LOOP(type, ...)                                              \
  {                                                                  \
    type last = 0, end = 5 + 3 * (type)count;                        \
    PRAGMA(omp __VA_ARGS__ lastprivate(last))                        \
    for (type i = 5; i < end; i += 3) next(&runs[(i - 5) / 3]), last = i; \
    CHECK(count == 0 || last == end - 3);                            \
    each_ran_once(count, #__VA_ARGS__);                              \
  }
#define WIDTHS(...) \
  LOOP(int, __VA_ARGS__) LOOP(unsigned, __VA_ARGS__) LOOP(long, __VA_ARGS__) LOOP(size_t, __VA_ARGS__)

// Every third iteration skips its ordered region.
#define ORDERED(...)                                      \
  PRAGMA(omp parallel for ordered schedule(__VA_ARGS__))  \
  for (int i = 0; i < count; i++) {                       \
    next(&runs[i]);                                       \
    if (i % 3 == 2) continue;                             \
    PRAGMA(omp ordered)                                   \
    CHECK(turn++ == i - i / 3);                           \
  }                                                       \
  each_ran_once(count, #__VA_ARGS__);

static void schedules(int count) {
  WIDTHS(parallel for)
  WIDTHS(parallel for schedule(monotonic: dynamic, 4))
  LOOP(int, parallel for schedule(static, 4))
  LOOP(long, parallel for schedule(static, 1000))
#ifndef LIBOMP // It miscounts the iterations.
  LOOP(int, parallel for simd schedule(simd: static, 8))
#endif
  LOOP(int, parallel for schedule(monotonic: guided, 2))
  LOOP(int, parallel for schedule(auto))
  LOOP(int, teams distribute num_teams(3))
  LOOP(size_t, teams distribute parallel for num_teams(3) dist_schedule(static, 7))
  LOOP(long, teams distribute parallel for num_teams(2) schedule(monotonic: dynamic))
  ORDERED(static)
  ORDERED(dynamic, 2)
  for (int kind = omp_sched_static; kind <= omp_sched_auto; kind++)
    for (int chunk = 0; chunk <= 3; chunk += 3) {
      omp_set_schedule(kind | omp_sched_monotonic, chunk);
      LOOP(int, parallel for schedule(runtime))
      ORDERED(runtime)
    }
}

static void chunks_are_dealt_in_turn(void) {
  omp_set_schedule(omp_sched_static, 3);
#pragma omp parallel
  {
#pragma omp for schedule(static, 3)
    for (int i = 0; i < MOST; i++) owners[i] = omp_get_thread_num();
#pragma omp for schedule(runtime)
    for (int i = 0; i < MOST; i++)
      CHECK(owners[i] == omp_get_thread_num() && owners[i] == i / 3 % omp_get_num_threads());
  }
}

static void threads_run_far_ahead(void) {
  int total = 0, singles = 0;
#pragma omp parallel reduction(+ : total)
  {
    if (omp_get_thread_num() == 0) usleep(3000);
    for (int round = 0; round < 50; round++) {
#pragma omp for schedule(dynamic) nowait
      for (int i = 0; i < 10; i++) total += i;
#pragma omp single nowait
      next(&singles);
    }
  }
  CHECK(total == 50 * 45 && singles == 50);
}

static void wavefront(void) {
  static long paths[12][12];
  for (int i = 0; i < 12; i++) paths[i][0] = paths[0][i] = 1;
#pragma omp parallel
  for (int round = 0; round < 10; round++) {
#pragma omp for ordered(2) schedule(dynamic)
    for (int i = 1; i < 12; i++)
      for (int j = 1; j < 12; j++) {
#pragma omp ordered depend(sink : i - 1, j) depend(sink : i, j - 1)
        paths[i][j] = paths[i - 1][j] + paths[i][j - 1] + round;
#pragma omp ordered depend(source)
      }
#pragma omp single
    CHECK(paths[11][11] == 705432 + round * 705431L);
  }
}

int main(void) {
  int counts[] = {0, 1, 5, 64, MOST};
  for (int i = 0; i < 5; i++) schedules(counts[i]);
  chunks_are_dealt_in_turn();
  threads_run_far_ahead();
  wavefront();
  puts("ok");
}
