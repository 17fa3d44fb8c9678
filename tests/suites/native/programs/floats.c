// Comparisons with NaN, conversions, half, complex numbers and the maths library.
#include <complex.h>
#include <math.h>
#include <stdio.h>

static volatile double numbers[] = {0.0, -0.0, 0.5, -2.5, 3.5, 1e-310, 65519.0, 1e18, INFINITY, NAN};
enum { COUNT = sizeof numbers / sizeof *numbers };

static void show(double value) { isnan(value) ? printf(" nan") : printf(" %a", value); }
__attribute__((noinline)) _Float16 halve(_Float16 value, int by) { return value / by; }

int main(void) {
  for (int i = 0; i < COUNT * COUNT; i++) {
    double a = numbers[i / COUNT], b = numbers[i % COUNT];
    printf("%d%d%d%d%d%d", a == b, a != b, a < b, a <= b, a > b, a >= b);
    printf("%d%d%d%d", islessgreater(a, b), !islessgreater(a, b), isunordered(a, b), !(a < b));
    if (!(a >= b)) printf("!");
    show(!(a > b) ? a : 1), show(fmin(a, b) + 0.0), show(fmaxf(a, b) + 0.0f), show(copysign(a, b));
    show(fmod(a, b)), show(fma(a, b, 0.1)), show(a * b + 0.1), show(pow(a, b)), show(atan2f(a, b));
    printf("\n");
  }
  for (int i = 0; i < COUNT; i++) {
    double a = numbers[i];
    int exponent = 0;
    show(floor(a)), show(ceilf(a)), show(trunc(a)), show(round(a)), show(rint(a)), show(sqrt(a));
    show(__builtin_elementwise_sin(a)), show(__builtin_elementwise_exp10(a)), show(cos(a)), show(expf(a));
    show(ldexp(a, -1030)), show(frexp(a, &exponent)), show((_Float16)a), show(halve(a, 3));
    double complex z = __builtin_complex(a, 1.0) * __builtin_complex(2.0, a) / (3 + 4 * I);
    float complex w = cexpf(__builtin_complex(0.5f, (float)a));
    show(creal(z)), show(cimag(z)), show(crealf(w)), show(cimagf(w));
    if (isfinite(a)) printf(" %d %lld %llu %a", exponent, (long long)a, (unsigned long long)fabs(a * 15), (float)(unsigned long long)fabs(a * 15));
    printf(" %d\n", fpclassify(a));
  }
}
