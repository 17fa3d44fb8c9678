// The allocator routines, and the traits of a program's own allocators.
#include <omp.h>
#include <stdint.h>

#include "check.h"

// Notes the line of the first condition that fails.
#define HOLDS(condition) line = line || (condition) ? line : __LINE__
#define IS_ALIGNED(memory, alignment) ((memory) && (uintptr_t)(memory) % (alignment) == 0)

int main(void) {
  int line = 0;
#pragma omp target map(tofrom : line)
  {
    // A block that has been used comes back clean.
    short *used = omp_alloc(66, omp_default_mem_alloc);
    for (int k = 0; k < 33; k++) used[k] = -1;
    omp_free(used, omp_default_mem_alloc);
    short *numbers = omp_calloc(33, sizeof *numbers, omp_default_mem_alloc);
    for (int k = 0; k < 33; k++) HOLDS(numbers[k] == 0), numbers[k] = k;
    numbers = omp_realloc(numbers, 5000, omp_null_allocator, omp_null_allocator);
    numbers[2499] = 1;
    HOLDS(!omp_realloc(numbers, SIZE_MAX, omp_null_allocator, omp_null_allocator));
    numbers = omp_realloc(numbers, 20, omp_high_bw_mem_alloc, omp_null_allocator);
    for (int k = 0; k < 10; k++) HOLDS(numbers[k] == k);
    HOLDS(!omp_realloc(numbers, 0, omp_null_allocator, omp_null_allocator));

    HOLDS(!omp_calloc(SIZE_MAX / 2 + 2, 2, omp_default_mem_alloc));
    HOLDS(!omp_calloc(0, 8, omp_default_mem_alloc) && !omp_aligned_alloc(48, 96, omp_default_mem_alloc));
    char *page = omp_aligned_calloc(4096, 2, 8, omp_null_allocator);
    char *large = omp_alloc(9 << 20, omp_large_cap_mem_alloc);
    HOLDS(IS_ALIGNED(page, 4096) && page[15] == 0 && large);
    large[(9 << 20) - 1] = 1;
    omp_free(page, omp_null_allocator), omp_free(large, omp_null_allocator);

    char wide[3];
#pragma omp allocate(wide) allocator(omp_default_mem_alloc) align(128)
    HOLDS((uintptr_t)wide % 128 == 0);
  }
  EXPECT(line, 0);

  omp_allocator_handle_t bounded;
#pragma omp target map(tofrom : line) map(from : bounded)
  {
    omp_alloctrait_t traits[] = {{omp_atk_alignment, 512},
                                 {omp_atk_pool_size, 1000},
                                 {omp_atk_fallback, omp_atv_null_fb},
                                 {omp_atk_pinned, omp_atv_default}};
    bounded = omp_init_allocator(omp_default_mem_space, 4, traits);
    void *first = omp_alloc(600, bounded);
    HOLDS(IS_ALIGNED(first, 512) && !omp_alloc(600, bounded));

    // One that has room for nothing falls back on the other, or by default on default memory.
    omp_alloctrait_t tiny[] = {{omp_atk_pool_size, 1},
                               {omp_atk_fallback, omp_atv_allocator_fb},
                               {omp_atk_fb_data, bounded}};
    const omp_allocator_handle_t chained = omp_init_allocator(omp_default_mem_space, 3, tiny);
    const omp_allocator_handle_t lenient = omp_init_allocator(omp_default_mem_space, 1, tiny);
    void *second = omp_alloc(400, chained), *third = omp_alloc(400, lenient);
    HOLDS(IS_ALIGNED(second, 512) && !omp_alloc(2, chained) && third);
    omp_free(first, bounded), omp_free(second, omp_null_allocator), omp_free(third, lenient);
    omp_destroy_allocator(chained), omp_destroy_allocator(lenient);

    traits[0].value = 24;
    HOLDS(omp_init_allocator(omp_default_mem_space, 1, traits) == omp_null_allocator);
    HOLDS(omp_init_allocator(omp_default_mem_space, 2, tiny) == omp_null_allocator);
  }
  EXPECT(line, 0);

  // An allocator outlives its kernel, is inherited as the default, and has room for ten threads.
  int served = 0, threads = 0;
#pragma omp target map(tofrom : line, served, threads)
  {
    HOLDS(omp_get_default_allocator() == omp_default_mem_alloc);
    omp_set_default_allocator(bounded);
#pragma omp parallel num_threads(40)
    {
      void *memory = omp_alloc(100, omp_null_allocator);
#pragma omp atomic
      served += IS_ALIGNED(memory, 512);
      omp_set_default_allocator(omp_low_lat_mem_alloc);
#pragma omp barrier
      omp_free(memory, omp_null_allocator);
#pragma omp masked
      threads = omp_get_num_threads();
    }
    HOLDS(omp_get_default_allocator() == bounded);
    omp_destroy_allocator(bounded);
  }
  EXPECT(line, 0);
  EXPECT(served, threads < 10 ? threads : 10);
  return verdict();
}
