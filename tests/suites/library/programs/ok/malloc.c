#include <stdio.h>
#include <stdlib.h>
int main(void) {
  int fib[16];
#pragma omp target teams distribute parallel for map(from : fib)
  for (int n = 0; n < 16; n++) {
    int *memo = malloc((n + 2) * sizeof *memo);
    memo[0] = 0, memo[1] = 1;
    for (int k = 2; k <= n; k++) memo[k] = memo[k - 1] + memo[k - 2];
    fib[n] = memo[n];
    free(memo);
  }
  if (fib[1] != 1 || fib[15] != 610) return 1;
  puts("ok");
}
