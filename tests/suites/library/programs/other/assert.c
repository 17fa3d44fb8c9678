// Most threads fail.
#include <assert.h>
#include <stdio.h>

int main(int count, char **arguments) {
  puts("host");
#pragma omp target teams num_teams(1)
  {
    printf("device\n");
#pragma omp parallel for
    for (int index = 0; index < 200; index++) assert(index < count);
  }
  puts("not reached");
}
