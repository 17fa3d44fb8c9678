#include "../parts.h"

int factor = 1;

int scaled(int n) { return n * factor; }

int sum_of_squares(int count) {
  int sum = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum)
  for (int i = 1; i <= count; i++) sum += i * i;
  return sum;
}
