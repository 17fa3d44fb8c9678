// What each function should give, in binary128. Most are glibc's.
#include <complex.h>
#include <limits.h>
#include <math.h>

typedef _Float128 quad;
typedef _Complex _Float128 complex_quad;

struct format { int precision, min_exponent, max_exponent; };
static const struct format f32 = {24, -126, 127}, f64 = {53, -1022, 1023};

static double rounded(const struct format *format, quad x) { return format == &f32 ? (float)x : (double)x; }

// An error is measured in ulp of the result, or of `floor` if that is more.
struct exact { quad first, second, floor; };

static quad sine_of_half_turns(quad x) {
  quad rest = remainderf128(x, 2);
  if (rest == rintf128(rest)) return copysignf128(0, x);
  return sinf128(M_PIf128 * (fabsf128(rest) > 0.5 ? copysignf128(1, rest) - rest : rest));
}

static quad cosine_of_half_turns(quad x) { return sine_of_half_turns(0.5 - fabsf128(remainderf128(x, 2))); }

static quad scaled_erfc(quad x) {
  if (!(x > 100)) return expf128(x * x) * erfcf128(x);
  quad sum = 1;
  for (int k = 12; k > 0; k--) sum = 1 - sum * (2 * k - 1) / (2 * x * x);
  return sum * M_2_SQRTPIf128 / (2 * x);
}

// The root of `erf = x`, or of `erfc = complement` where that says more, by bisection and Newton's method.
static quad inverse_erf(quad x, quad complement) {
  if (x < 0) return -inverse_erf(-x, complement);
  if (!(complement > 0)) return complement == 0 ? INFINITY : NAN;
  long double low = 0, high = 28, goal = complement;
  for (int step = 0; step < 24; step++) *(erfcl((low + high) / 2) > goal ? &low : &high) = (low + high) / 2;
  quad root = x < 1e-5 ? x : low;
  for (int step = 0; step < 3 && x != 0; step++)
    root -= (x < 0.5 ? erff128(root) - x : complement - erfcf128(root)) / (M_2_SQRTPIf128 * expf128(-root * root));
  return root;
}

// Where a Bessel function oscillates, its errors are measured against the height of its waves.
static struct exact bessel(quad value, quad order, quad x) {
  int oscillates = fabsf128(x) > fabsf128(order) + 0.5;
  return (struct exact){value, 0, oscillates ? sqrtf128(M_2_PIf128 / fminf128(fabsf128(x), 0x1p4000L)) : 0};
}

static struct exact by_parts(complex_quad z) { return (struct exact){crealf128(z), cimagf128(z)}; }

static struct exact by_modulus(complex_quad z, quad factor) {
  return (struct exact){crealf128(z), cimagf128(z), cabsf128(z) * factor};
}

static struct exact with_quotient(quad x, quad y) {
  int quotient = 0;
  quad rest = remquof128(x, y, &quotient);
  return (struct exact){rest, quotient};
}

static struct exact with_exponent(quad x) {
  int exponent;
  quad fraction = frexpf128(x, &exponent);
  return (struct exact){fraction, isfinite(x) ? exponent : 0};
}

static struct exact with_whole(quad x) {
  quad whole, fraction = modff128(x, &whole);
  return (struct exact){fraction, whole};
}

// The zeros among the negative numbers are not found to any relative precision.
static struct exact with_sign(quad x) {
  int sign;
  quad logarithm = lgammaf128_r(x, &sign);
  return (struct exact){logarithm, sign, x < -0.5};
}

static complex_quad integer_power(complex_quad z, int n) {
  complex_quad power = 1;
  for (int k = 0; k < abs(n); k++) power *= z;
  return n < 0 ? 1 / power : power;
}

// What arguments suit a function best.
enum domain { REALS, POWER, NEAR_INTEGERS, SCALING, INTEGER_POWER, ORDER, PLANE, TWO_PLANES, COMPLEX_POWER, PLANE_POWER };

#define LIBM(X, name) X(name, REALS, {name##f128(x)})
#define LIBM_OF_TWO(X, name) X(name, REALS, {name##f128(x, y)})
#define COMPLEX(X, name) X(name, PLANE, by_parts(name##f128(z)))
#define FUNCTIONS(X)                                                                                                   \
  LIBM(X, sqrt) X(rsqrt, REALS, {1 / sqrtf128(x)}) LIBM(X, cbrt) LIBM_OF_TWO(X, hypot)                                 \
  LIBM(X, exp) LIBM(X, exp2) LIBM(X, exp10) LIBM(X, expm1) LIBM(X, log) LIBM(X, log2) LIBM(X, log10) LIBM(X, log1p)    \
  X(pow, POWER, {powf128(x, y)}) X(pown, INTEGER_POWER, {powf128(x, y)})                                               \
  LIBM(X, sin) LIBM(X, cos) LIBM(X, tan) X(sincos, REALS, {sinf128(x), cosf128(x)})                                    \
  X(sinpi, NEAR_INTEGERS, {sine_of_half_turns(x)}) X(cospi, NEAR_INTEGERS, {cosine_of_half_turns(x)})                  \
  X(sincospi, NEAR_INTEGERS, {sine_of_half_turns(x), cosine_of_half_turns(x)})                                         \
  LIBM(X, asin) LIBM(X, acos) LIBM(X, atan) LIBM_OF_TWO(X, atan2)                                                      \
  LIBM(X, sinh) LIBM(X, cosh) LIBM(X, tanh) LIBM(X, asinh) LIBM(X, acosh) LIBM(X, atanh)                               \
  LIBM(X, erf) X(erfc, NEAR_INTEGERS, {erfcf128(x)}) X(erfcx, NEAR_INTEGERS, {scaled_erfc(x)})                         \
  X(erfinv, REALS, {inverse_erf(x, 1 - fabsf128(x))}) X(erfcinv, REALS, {inverse_erf(1 - x, x > 1 ? 2 - x : x)})       \
  X(tgamma, NEAR_INTEGERS, {tgammaf128(x)}) X(lgamma, NEAR_INTEGERS, {with_sign(x).first, 0, x < -0.5})                \
  X(lgamma_r, NEAR_INTEGERS, with_sign(x))                                                                             \
  X(j0, NEAR_INTEGERS, bessel(j0f128(x), 0, x)) X(j1, NEAR_INTEGERS, bessel(j1f128(x), 1, x))                          \
  X(y0, NEAR_INTEGERS, bessel(y0f128(x), 0, x)) X(y1, NEAR_INTEGERS, bessel(y1f128(x), 1, x))                          \
  X(jn, ORDER, bessel(jnf128(x, y), x, y)) X(yn, ORDER, bessel(ynf128(x, y), x, y))                                    \
  LIBM_OF_TWO(X, fmod) LIBM_OF_TWO(X, remainder) X(remquo, REALS, with_quotient(x, y)) LIBM_OF_TWO(X, fdim)            \
  LIBM(X, floor) LIBM(X, ceil) LIBM(X, trunc) LIBM(X, round) LIBM(X, rint) X(modf, REALS, with_whole(x))               \
  X(frexp, REALS, with_exponent(x)) LIBM(X, logb) X(ilogb, REALS, {isnan(x) || x == 0 ? INT_MIN : ilogbf128(x)})       \
  X(ldexp, SCALING, {ldexpf128(x, y)}) X(scalbln, SCALING, {scalblnf128(x, y)})                                        \
  X(nextafter, REALS, {format == &f32 ? nextafterf(x, y) : nextafter(x, y)})                                           \
  X(fpclassify, REALS, {format == &f32 ? fpclassify((float)x) : fpclassify((double)x)})                                \
  X(cabs, PLANE, {cabsf128(z)}) X(carg, PLANE, {cargf128(z)}) COMPLEX(X, cproj)                                        \
  COMPLEX(X, csqrt) COMPLEX(X, cexp) COMPLEX(X, clog)                                                                  \
  COMPLEX(X, csin) COMPLEX(X, ccos) COMPLEX(X, ctan) COMPLEX(X, csinh) COMPLEX(X, ccosh) COMPLEX(X, ctanh)             \
  COMPLEX(X, casin) COMPLEX(X, cacos) COMPLEX(X, catan) COMPLEX(X, casinh) COMPLEX(X, cacosh) COMPLEX(X, catanh)       \
  X(cpow, COMPLEX_POWER, by_modulus(w == 0 ? 1 : cpowf128(z, w), format == &f32 ? 1 : fmaxf128(1, cabsf128(w))))       \
  X(cdiv, TWO_PLANES, by_modulus(z / w, 1))                                                                            \
  X(cpown, PLANE_POWER, by_modulus(integer_power(z, in[2]), fmax(1, fabs(in[2]))))
