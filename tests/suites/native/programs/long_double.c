// `long double` values within one function, printed by their bytes.
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

static volatile long double numbers[] = {0.0L, -0.0L, 1.0L / 3, -2.75L, 1e-4940L, 1e4000L, 0x1.000001000000001p0L, 0x1.fffffffffffffffep63L, INFINITY, NAN};
static volatile int64_t integers[] = {0, 1, -1, INT64_MIN, INT64_MAX, 1234567890123456789};
enum { COUNT = sizeof numbers / sizeof *numbers };

#define SHOW(expression)                                                          \
  do {                                                                            \
    long double value = expression;                                               \
    uint64_t words[2] = {0};                                                      \
    memcpy(words, &value, 10);                                                    \
    value != value ? printf(" nan") : printf(" %lx:%lx", words[1], words[0]);     \
  } while (0)

int main(void) {
  long double sum = 0;
  for (int i = 0; i < COUNT * COUNT; i++) {
    long double a = numbers[i / COUNT], b = numbers[i % COUNT];
    printf("%d%d%d%d%d%d%d", a == b, a != b, a < b, a <= b, a > b, !(a >= b), isunordered(a, b));
    SHOW(a + b); SHOW(a - b); SHOW(a * b); SHOW(a / b); SHOW(a * b + 0.1L);
    SHOW(-a); SHOW(fabsl(a)); SHOW(copysignl(a, b)); SHOW(a < b ? a : b);
    SHOW((float)a); SHOW((double)a);
    if (fabsl(a) < 100) printf(" %d", (int)a), sum += a / (i + 1);
    if (a >= 0 && a < 0x1p64L) printf(" %lu", (uint64_t)a);
    printf("\n");
  }
  for (int i = 0; i < 6; i++) {
    SHOW(integers[i]); SHOW((uint64_t)integers[i]); SHOW((signed char)integers[i]);
    numbers[0] = integers[i];
    printf(" %ld\n", (int64_t)numbers[0]);
  }
  SHOW(sum);
}
