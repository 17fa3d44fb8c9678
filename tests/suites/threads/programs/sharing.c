// Reductions, locks, atomic objects of any size, and allocators.
#include "check.h"

typedef struct { long least, most, count; } Range;

static void widen(Range *range, Range other) {
  if (other.least < range->least) range->least = other.least;
  if (other.most > range->most) range->most = other.most;
  range->count += other.count;
}

#pragma omp declare reduction(widen : Range : widen(&omp_out, omp_in)) \
    initializer(omp_priv = {1000, -1000, 0})

static void reductions(void) {
  Range range = {50, 50, 0};
  long sum = 0, hurried = 0, teams = 0;
#pragma omp parallel
  for (int round = 1; round <= 20; round++) {
#pragma omp for reduction(+ : hurried) nowait
    for (int i = 0; i < 10; i++) hurried += i;
#pragma omp for reduction(widen : range) reduction(+ : sum)
    for (long i = 0; i < 100; i++) widen(&range, (Range){i, i, 1}), sum += i;
    CHECK(range.least == 0 && range.most == 99 && range.count == 100 * round && sum == 4950 * round);
    int copied = -1;
#pragma omp single copyprivate(copied)
    copied = round;
    CHECK(copied == round);
  }
#pragma omp teams num_teams(9) reduction(+ : teams) reduction(widen : range)
  teams += omp_get_team_num(), range.count++;
  CHECK(hurried == 900 && teams == 36 && range.count == 2009);
}

static void locks(void) {
  omp_lock_t plain;
  omp_nest_lock_t nest;
  int threads = 0, counts[3] = {0};
  omp_init_lock_with_hint(&plain, omp_sync_hint_contended);
  omp_init_nest_lock(&nest);
#pragma omp parallel
  for (int i = (next(&threads), 0); i < 200; i++) {
    omp_set_lock(&plain);
    counts[0]++;
    omp_unset_lock(&plain);
    omp_set_nest_lock(&nest);
    CHECK(omp_test_nest_lock(&nest) == 2);
    omp_unset_nest_lock(&nest);
    counts[1]++;
    omp_unset_nest_lock(&nest);
#pragma omp critical(named) hint(omp_sync_hint_uncontended)
    counts[2]++;
  }
  for (int i = 0; i < 3; i++) CHECK(counts[i] == 200 * threads);
  CHECK(omp_test_lock(&plain) && omp_test_nest_lock(&nest) == 1);
#pragma omp parallel num_threads(2)
#pragma omp masked filter(1)
  CHECK(!omp_test_lock(&plain) && !omp_test_nest_lock(&nest));
  omp_unset_lock(&plain), omp_unset_nest_lock(&nest);
  omp_destroy_lock(&plain), omp_destroy_nest_lock(&nest);
}

#pragma clang diagnostic ignored "-Watomic-alignment"
static void wide_atomics(void) {
  static _Atomic Range range;
#pragma omp parallel for
  for (int i = 0; i < 500; i++) {
    Range old = range, new;
    do new = (Range){old.least - 1, old.most + 1, old.count + i};
    while (!__c11_atomic_compare_exchange_weak(&range, &old, new, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST));
  }
  Range old = __c11_atomic_exchange(&range, ((Range){1, 2, 3}), __ATOMIC_SEQ_CST), now = range;
  CHECK(old.least == -500 && old.most == 500 && old.count == 124750 && now.count == 3);
  range = old, now = range;
  CHECK(now.most == 500);
}

static void allocators(void) {
  omp_alloctrait_t traits[] = {
      {omp_atk_alignment, 256}, {omp_atk_pool_size, 4096}, {omp_atk_fallback, omp_atv_null_fb}};
  omp_allocator_handle_t small = omp_init_allocator(omp_low_lat_mem_space, 3, traits);
  omp_set_default_allocator(small);
  char *first = omp_calloc(1000, 3, omp_null_allocator);
  CHECK((size_t)first % 256 == 0 && first[2999] == 0 && !omp_alloc(3000, small));
  first[2999] = 7;
  first = omp_realloc(first, 9000, omp_default_mem_alloc, small);
  char *second = omp_aligned_alloc(512, 3072, small);
  CHECK(first[2999] == 7 && second && (size_t)second % 512 == 0 && !omp_alloc(0, small));
  omp_free(first, omp_null_allocator), omp_free(second, small), omp_free(0, small);
  int own = 5;
#pragma omp parallel firstprivate(own) allocate(small : own) num_threads(3)
  CHECK(own == 5 && (size_t)&own % 256 == 0 && omp_get_default_allocator() == small);
  omp_set_default_allocator(omp_default_mem_alloc);
  omp_destroy_allocator(small);
}

int main(void) {
  reductions();
  locks();
  wide_atomics();
  allocators();
  puts("ok");
}
