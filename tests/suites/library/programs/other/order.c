// Output between the host's own, from a team's sequential code and from many threads and launches at once.
#include <stdio.h>
#include <stdlib.h>
#ifdef UNIFIED
#pragma omp requires unified_shared_memory
#endif

int main(int count, char **arguments) {
  int lines = atoi(arguments[1]), v = 5;
  printf("before, ");
#pragma omp target map(tofrom : v)
  {
    printf("seen %d\n", v);
#pragma omp parallel num_threads(4)
#pragma omp atomic
    v++;
    puts("once");
  }
  printf("between %d\n", v);
#pragma omp target teams distribute parallel for
  for (int line = 0; line < lines; line++) printf("line %4d of the kernel\n", line);
  for (int task = 0; task < 6; task++) {
#pragma omp target nowait
    printf("task %d\n", task);
  }
#pragma omp taskwait
  puts("after");
}
