// Every function of <math.h> and <complex.h>, as clang calls it, agrees with the host's.
#define _GNU_SOURCE
#include <complex.h>
#include <math.h>

#include "check.h"

#define REAL(X, f)                                                                                                     \
  X(acos##f(x)) X(asin##f(x)) X(atan##f(x)) X(atan2##f(x, y)) X(cos##f(x)) X(sin##f(x)) X(tan##f(x))                   \
  X(acosh##f(x + 1)) X(asinh##f(x)) X(atanh##f(x)) X(cosh##f(x)) X(sinh##f(x)) X(tanh##f(x))                           \
  X(exp##f(x)) X(exp2##f(x)) X(exp10##f(x)) X(expm1##f(x)) X(log##f(x)) X(log10##f(x)) X(log1p##f(x)) X(log2##f(x))    \
  X(frexp##f(y, &n)) X(n) X(ilogb##f(y)) X(logb##f(y)) X(ldexp##f(x, n)) X(scalbn##f(x, n)) X(scalbln##f(x, -n))       \
  X(modf##f(y, &s)) X(s) X(cbrt##f(y)) X(fabs##f(y)) X(hypot##f(x, y)) X(pow##f(x, y)) X(sqrt##f(x))                   \
  X(erf##f(x)) X(erfc##f(x)) X(lgamma##f(x)) X(lgamma##f##_r(y + 1, &n)) X(n) X(tgamma##f(y))                          \
  X(j0##f(x)) X(j1##f(x)) X(jn##f(3, x)) X(y0##f(x)) X(y1##f(x)) X(yn##f(3, x))                                        \
  X(ceil##f(y)) X(floor##f(y)) X(nearbyint##f(y)) X(rint##f(y)) X(round##f(y)) X(trunc##f(y))                          \
  X(lrint##f(y)) X(llrint##f(y)) X(lround##f(y)) X(llround##f(y))                                                      \
  X(fmod##f(y, x)) X(remainder##f(y, x)) X(remquo##f(y, 2 * x, &n)) X(n) X(copysign##f(x, y))                          \
  X(isnan(nan##f("")) != 0) X(nextafter##f(x, y) - x) X(fdim##f(x, y)) X(fmax##f(x, y)) X(fmin##f(x, y))               \
  X(fma##f(x, y, x)) X((sincos##f(y, &s, &c), s)) X(c) X(__builtin_powi##f(x, n)) X(fpclassify(x)) X(signbit(y) != 0)

#define COMPLEX(X, f)                                                                                                  \
  X(cacos##f(z)) X(casin##f(z)) X(catan##f(z)) X(ccos##f(z)) X(csin##f(z)) X(ctan##f(z))                               \
  X(cacosh##f(z)) X(casinh##f(z)) X(catanh##f(z)) X(ccosh##f(z)) X(csinh##f(z)) X(ctanh##f(z))                         \
  X(cexp##f(z)) X(clog##f(z)) X(cabs##f(z)) X(cpow##f(z, z + 1)) X(csqrt##f(z)) X(carg##f(z))                          \
  X(cimag##f(z)) X(conj##f(z)) X(cproj##f(z)) X(creal##f(z))

#define COUNT(call) +1
#define RECORD(call) *results++ = call;
#define NAME(call) #call,
enum { CALLS = REAL(COUNT, ) COMPLEX(COUNT, ) };
static const char *const names[] = {REAL(NAME, ) COMPLEX(NAME, )};

#define CALL_ALL(T, f)                                            \
  static void call_all##f(T x, T y, double complex *results) {    \
    const T complex z = __builtin_complex(x, y);                  \
    T s, c;                                                       \
    int n;                                                        \
    REAL(RECORD, f) COMPLEX(RECORD, f)                            \
  }
#pragma omp declare target
CALL_ALL(double, )
CALL_ALL(float, f)
#pragma omp end declare target

int main(void) {
  double x = 0.375, y = -4.3;
  double complex got[2][CALLS], wanted[2][CALLS];
#pragma omp target map(from : got)
  call_allf(x, y, got[0]), call_all(x, y, got[1]);
  call_allf(x, y, wanted[0]), call_all(x, y, wanted[1]);
  for (int is_double = 0; is_double < 2; is_double++)
    for (int i = 0; i < CALLS; i++) {
      const double error = cabs(got[is_double][i] - wanted[is_double][i]) / cabs(wanted[is_double][i]);
      if (!(error < (is_double ? 2e-15 : 1e-6)) && ++failures) printf("%s is off by %g\n", names[i], error);
    }
  return verdict();
}
