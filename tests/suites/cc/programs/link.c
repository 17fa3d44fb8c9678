// A `link` variable is on the device only while it is mapped.
#include <omp.h>
#include <stdio.h>

int table[4] = {1, 2, 3, 4};
static double weight = 0.5;
#pragma omp declare target link(table, weight)

static double weighted(int i) { return table[i] * weight; }
#pragma omp declare target to(weighted)

int main(void) {
  double first, second;
  int was_present = omp_target_is_present(table, omp_get_default_device());
#pragma omp target map(tofrom : table) map(to : weight) map(from : first)
  first = weighted(3), table[0] = 10;
  weight = 2;
#pragma omp target data map(to : table, weight)
  {
    table[0] = -1;
#pragma omp target map(from : second)
    second = weighted(0);
  }
  if (!was_present && first == 2 && second == 20) puts("ok");
  else printf("%d %g %g\n", was_present, first, second);
}
