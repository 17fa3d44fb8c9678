// Vectors of each size, as values, arguments and results.
#include <stdio.h>

#define VECTOR(name, element, count)                                             \
  typedef element name __attribute__((vector_size(sizeof(element) * count)));    \
  __attribute__((noinline)) name mix_##name(int n, name a, name b) {             \
    name sum = a * b + (element)n;                                               \
    sum[n % count] = b[(n + 1) % count];                                         \
    return __builtin_elementwise_max(sum, a + a);                                \
  }                                                                              \
  static void try_##name(int n) {                                                \
    name a, b;                                                                   \
    for (int i = 0; i < count; i++) a[i] = n + i, b[i] = 3 - i;                  \
    name c = mix_##name(n, a, b);                                                \
    for (int i = 0; i < count; i++) printf("%g/%d ", (double)c[i], (int)(c > a)[i]); \
    printf("\n");                                                                \
  }

VECTOR(bytes4, signed char, 4)
VECTOR(bytes16, signed char, 16)
VECTOR(shorts4, short, 4)
VECTOR(floats2, float, 2)
VECTOR(floats4, float, 4)
VECTOR(doubles1, double, 1)
VECTOR(doubles4, double, 4)
VECTOR(ints16, int, 16)

int main(int argc, char **argv) {
  try_bytes4(argc), try_bytes16(argc), try_shorts4(argc), try_floats2(argc);
  try_floats4(argc), try_doubles1(argc), try_doubles4(argc), try_ints16(argc);
  int squares[100], total = 0;
  for (int i = 0; i < 100; i++) squares[i] = (i + argc) * i;
  for (int i = 0; i < 99 + argc; i++) total += squares[i] > 50 ? squares[i] : 1;
  printf("%d\n", total);
}
