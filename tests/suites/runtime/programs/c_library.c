// Complex arithmetic agrees with the host's, infinities included, and so do the string functions and `div`.
#define _GNU_SOURCE
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"

#define PARTS 7
#define CASES (PARTS * PARTS * PARTS * PARTS)

// Any number with an infinite part is the same infinity, and otherwise any with a NaN is a NaN.
static int agree(_Complex double got, _Complex double want, double tolerance) {
  const double a = __real__ got, b = __imag__ got, c = __real__ want, d = __imag__ want;
  if (__builtin_isinf(c) || __builtin_isinf(d)) return __builtin_isinf(a) || __builtin_isinf(b);
  if (c != c || d != d) return (a != a || b != b) && !__builtin_isinf(a) && !__builtin_isinf(b);
  return __builtin_fabs(a - c) + __builtin_fabs(b - d) <= tolerance * (__builtin_fabs(c) + __builtin_fabs(d));
}

#define COMPLEX(T, tolerance)                                                                   \
  {                                                                                             \
    const T parts[PARTS] = {0, 1.5, -0.3, 1e10, __builtin_inf(), -__builtin_inf(), __builtin_nan("")}; \
    static _Complex T x[CASES], y[CASES], product[CASES], quotient[CASES];                      \
    for (int i = 0; i < CASES; i++) {                                                           \
      x[i] = __builtin_complex(parts[i % PARTS], parts[i / PARTS % PARTS]);                     \
      y[i] = __builtin_complex(parts[i / PARTS / PARTS % PARTS], parts[i / PARTS / PARTS / PARTS]); \
    }                                                                                           \
    PRAGMA(omp target teams distribute parallel for map(to : x, y) map(from : product, quotient)) \
    for (int i = 0; i < CASES; i++) product[i] = x[i] * y[i], quotient[i] = x[i] / y[i];        \
    for (int i = 0; i < CASES; i++) {                                                           \
      EXPECT(agree(product[i], x[i] * y[i], tolerance) ? -1 : i, -1);                           \
      EXPECT(agree(quotient[i], x[i] / y[i], tolerance) ? -1 : i, -1);                          \
    }                                                                                           \
  }

#define TEXTS 7
#define ROOM 16

struct outcome {
  long long numbers[24];
  char copies[6][2 * ROOM];
};

#pragma omp declare target
static int sign(int order) { return (order > 0) - (order < 0); }
static long offset(const char *found, const char *text) { return found ? found - text : -1; }

static void call_all(const char *a, const char *b, int n, struct outcome *outcome) {
  long long *number = outcome->numbers;
  *number++ = strlen(a), *number++ = strnlen(a, n);
  *number++ = sign(strcmp(a, b)), *number++ = sign(strncmp(a, b, n)), *number++ = sign(memcmp(a, b, n));
  *number++ = offset(memchr(a, *b, n), a), *number++ = offset(strchr(a, *b), a), *number++ = offset(strrchr(a, *b), a);
  *number++ = offset(strstr(a, b), a), *number++ = offset(strpbrk(a, b), a);
  *number++ = strspn(a, b), *number++ = strcspn(a, b);

  char(*copy)[2 * ROOM] = memset(outcome->copies, '#', sizeof outcome->copies);
  strcat(strcpy(copy[0], a), b), strncat(strcpy(copy[1], a), b, n), strncpy(copy[2], a, n);
  *number++ = offset(stpcpy(copy[3], a), copy[3]), *number++ = offset(mempcpy(copy[4], a, n), copy[4]);
  memmove(copy[5] + 1, memcpy(copy[5], a, ROOM), n);

  const long big = -(1L << 40) - *a;
  const div_t narrow = div(-*a, n + 1);
  const ldiv_t wide = ldiv(big, n + 1);
  const lldiv_t widest = lldiv(big, -n - 1);
  *number++ = narrow.quot, *number++ = narrow.rem, *number++ = wide.quot, *number++ = wide.rem;
  *number++ = widest.quot, *number++ = widest.rem, *number++ = imaxdiv(big, n + 1).rem;
  *number++ = abs(n - 3), *number++ = labs(big) + llabs(n - 3), *number++ = imaxabs(big);
}
#pragma omp end declare target

static void check_texts(void) {
  const char texts[TEXTS][ROOM] = {"", "e", "dev", "device", "dedevice", "ice\0d", "d\xe9v"};
  static struct outcome got[TEXTS][TEXTS][TEXTS], wanted;
#pragma omp target teams distribute parallel for collapse(3) map(to : texts) map(from : got)
  for (int i = 0; i < TEXTS; i++)
    for (int j = 0; j < TEXTS; j++)
      for (int n = 0; n < TEXTS; n++) call_all(texts[i], texts[j], n, &got[i][j][n]);
  for (int i = 0; i < TEXTS; i++)
    for (int j = 0; j < TEXTS; j++)
      for (int n = 0; n < TEXTS; n++) {
        call_all(texts[i], texts[j], n, &wanted);
        for (int k = 0; k < 24; k++) EXPECT(got[i][j][n].numbers[k], wanted.numbers[k]);
        EXPECT(memcmp(got[i][j][n].copies, wanted.copies, sizeof wanted.copies), 0);
      }
}

int main(void) {
  COMPLEX(float, 1e-6)
  COMPLEX(double, 1e-15)
  check_texts();
  return verdict();
}
