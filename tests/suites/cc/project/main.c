#include <stdio.h>

#include "parts.h"
#if defined(__NVPTX__) || defined(__AMDGCN__)
#include "device_only.h"
#endif

// Only the device's code names `on_device_alone`, so the host's link leaves its member out.
int on_device_alone(void);
#pragma omp declare variant(on_device_alone) match(device = {kind(nohost)})
int where(void) { return -1; }

int main(void) {
  int found[2], field[3];
  factor = 7;
#pragma omp target update to(factor)
  factor = 0;
#pragma omp target map(from : found)
  found[0] = scaled(6), found[1] = where();
  fill_field(3, field);
  printf("%d %d %d %g %d\n", found[0], found[1], sum_of_squares(10), total_area(4), field[2]);
}
