// Measures one function of the maths library against `exact.h`.
// Usage: accuracy NAME SAMPLES. Prints, for f32 and then f64, the worst error in ulp and its arguments.
// With a third argument it prints instead the encodings of each call's arguments and results, as doubles.
#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "exact.h"

// Every function under test reads up to four arguments, and writes up to two results.
struct call { double in[4], out[2]; };

#define DEFINE(name, domain, ...)                                                              \
  void test_##name##_f32(struct call *), test_##name##_f64(struct call *);                     \
  static struct exact exact_##name(const struct format *format, const double *in) {            \
    const quad x = in[0], y = in[1];                                                           \
    const complex_quad z = CMPLXF128(x, y), w = CMPLXF128(in[2], in[3]);                       \
    const struct exact exact = __VA_ARGS__;                                                    \
    return exact;                                                                              \
  }
FUNCTIONS(DEFINE)

static const struct function {
  const char *name;
  enum domain domain;
  void (*in_f32)(struct call *), (*in_f64)(struct call *);
  struct exact (*exact)(const struct format *, const double *);
} functions[] = {
#define ENTRY(name, domain, ...) {#name, domain, test_##name##_f32, test_##name##_f64, exact_##name},
    FUNCTIONS(ENTRY)};

static uint64_t state = 1;
static double uniform(double low, double high) {
  state = state * 6364136223846793005u + 1442695040888963407u;
  return low + (high - low) * ((state >> 11) * 0x1p-53);
}
static int below(int count) { return (int)uniform(0, count); }

static double sample(const struct format *format) {
  double sign = below(2) ? 1 : -1, factor = sign * uniform(1, 2);
  int subnormal = format->min_exponent - format->precision;
  switch (below(7)) {
  case 0: return ldexp(factor, subnormal + below(format->max_exponent + 1 - subnormal));
  case 1: return ldexp(factor, below(format->precision + 40) - format->precision - 4);
  case 2: return uniform(-1.5, 1.5);
  case 3: return uniform(-8, 8);
  case 4: return uniform(subnormal, -subnormal);
  case 5: return sign + ldexp(uniform(-1, 1), -below(format->precision));
  default: return sign * rintf128(ldexp(uniform(1, 2), below(40))) * M_PI_2f128;
  }
}

static struct call random_call(enum domain domain, const struct format *format) {
  double x = rounded(format, sample(format));
  // An exponent that takes a power of `x` anywhere in its range.
  double exponent = uniform(-1.06, 1.01) * format->max_exponent / log2(fabs(x));
  double y = sample(format), size = ldexp(1, below(9));
  if (domain >= PLANE && below(6) == 0) {
    double angle = ldexp(uniform(-M_PI, M_PI), below(2) ? 0 : -below(format->precision));
    x = cos(angle), y = sin(angle);
  }
  switch (domain) {
  case POWER: y = below(2) ? y : exponent; return (struct call){{x, below(8) ? y : rint(y)}};
  case NEAR_INTEGERS:
    if (below(2)) x = rint(uniform(-2, 2) * size) / 2 + ldexp(uniform(-1, 1), below(2) ? -1 : -below(format->precision));
    return (struct call){{x}};
  case SCALING: return (struct call){{x, uniform(-2.2, 2.2) * format->max_exponent}};
  case INTEGER_POWER: return (struct call){{x, below(2) ? exponent : uniform(-size, size)}};
  case ORDER: return (struct call){{uniform(-4, 33), below(2) ? x : uniform(0, 50)}};
  case TWO_PLANES: return (struct call){{x, y, sample(format), sample(format)}};
  case COMPLEX_POWER: return (struct call){{x, y, uniform(-size, size) / 8, below(4) ? uniform(-size, size) / 8 : 0}};
  case PLANE_POWER: return (struct call){{uniform(-2, 2), uniform(-2, 2), uniform(-12, 12)}};
  default: return (struct call){{x, y}};
  }
}

// The call that a pair of special values stands for.
static struct call special_call(enum domain domain, double x, double y) {
  static const double partners[][2] = {{2, 0}, {-1.5, 0.5}, {0.5, -3}};
  const double *partner = partners[below(3)];
  switch (domain) {
  case ORDER: return (struct call){{fabs(x) <= 8 ? x : 5, y}};
  case TWO_PLANES: return below(2) ? (struct call){{x, y, partner[0], partner[1]}} : (struct call){{partner[0], partner[1], x, y}};
  case COMPLEX_POWER: return (struct call){{x, y, partner[0], partner[1]}};
  case PLANE_POWER: return (struct call){{partner[0], partner[1], fabs(x) <= 8 ? x : 5}};
  default: return (struct call){{x, y}};
  }
}

// Which argument is an `int`, if any.
static int integer_place(enum domain domain) {
  return domain == ORDER ? 0 : domain == SCALING || domain == INTEGER_POWER ? 1 : domain == PLANE_POWER ? 2 : -1;
}

static double error_in_ulp(const struct format *format, double got, quad exact, quad floor, int has_sign) {
  double nearest = rounded(format, exact);
  if (isnan(nearest) || isnan(got)) return isnan(nearest) && isnan(got) ? 0 : INFINITY;
  if (!has_sign && (isinf(nearest) || exact == 0)) got = copysign(got, nearest);
  if (floor == 0 && !signbit(got) != !signbit(nearest)) return INFINITY;
  if (got == exact || (isinf(got) && got == nearest)) return 0;
  if (isinf(nearest) || isinf(got) || (exact == 0 && floor == 0)) return INFINITY;
  int exponent = fmax(ilogbf128(fmaxf128(fabsf128(exact), floor)), format->min_exponent);
  return ldexpf128(fabsf128(got - exact), format->precision - 1 - exponent);
}

static double error_of(const struct function *function, const struct format *format, const struct call *call) {
  struct exact exact = function->exact(format, call->in);
  const double *in = call->in, *out = call->out;
  int has_sign = 1;
  if (function->domain == PLANE) {
    // C leaves the sign of a zero or an infinity open where the angle that decides it is unknown.
    int is_periodic = strstr("cexp csinh ccosh ctanh csin ccos ctan", function->name) != 0;
    has_sign = !isnan(in[0]) && !isnan(in[1]) && !isnan(exact.first) && !isnan(exact.second);
    has_sign &= !(is_periodic && isinf(in[0]) && isinf(in[1]));
  } else if (function->domain > PLANE) {
    // Any number with an infinite part is the same infinity. Only the modulus counts, so a zero has no sign.
    int is_infinite = isinf(rounded(format, exact.first)) || isinf(rounded(format, exact.second));
    if (is_infinite) return isinf(out[0]) || isinf(out[1]) ? 0 : INFINITY;
    has_sign = 0;
  }
  if (strcmp(function->name, "remquo") == 0 && (isnan(exact.first) || fmod(out[1] - exact.second, 8) == 0))
    exact.second = out[1] * exact.second >= 0 ? out[1] : exact.second;
  return fmax(error_in_ulp(format, out[0], exact.first, exact.floor, has_sign),
              error_in_ulp(format, out[1], exact.second, function->domain > PLANE ? exact.floor : 0, has_sign));
}

struct worst { double error; struct call call; };
static int lists_calls;

static void try(const struct function *function, const struct format *format, struct call call, struct worst *worst) {
  for (int i = 0; i < 4; i++) {
    double whole = trunc(fmax(fmin(call.in[i], INT_MAX), INT_MIN)) + 0.0;
    call.in[i] = i == integer_place(function->domain) ? whole : rounded(format, call.in[i]);
  }
  (format == &f32 ? function->in_f32 : function->in_f64)(&call);
  if (lists_calls) {
    uint64_t encodings[6];
    memcpy(encodings, &call, sizeof call);
    for (int i = 0; i < 6; i++) printf("%llu%c", (unsigned long long)encodings[i], i < 5 ? ' ' : '\n');
    return;
  }
  double error = error_of(function, format, &call);
  if (error > worst->error) *worst = (struct worst){error, call};
}

static void measure(const struct function *function, const struct format *format, long samples) {
  double least = ldexp(1, format->min_exponent + 1 - format->precision);
  double greatest = ldexp(2 - ldexp(1, 1 - format->precision), format->max_exponent);
  // The last two are the float and the double that come closest to a multiple of pi/2.
  const double special[] = {0, least, ldexp(1, format->min_exponent), 0.5, 1, 1.5, 2, 3, 8, 1000, 0x1p23 + 1, 0x1p52 + 1,
    log(greatest), log(greatest) + 0.69, greatest, INFINITY, NAN, 16367173 * 0x1p72, 6381956970095103 * 0x1p797};
  int count = 2 * sizeof special / sizeof *special;
  struct worst worst = {0};
  for (int i = 0; i < count; i++)
    for (int j = 0; j < count; j++) {
      double x = special[i / 2] * (i % 2 ? -1 : 1), y = special[j / 2] * (j % 2 ? -1 : 1);
      try(function, format, special_call(function->domain, x, y), &worst);
    }
  for (long i = 0; i < samples; i++) try(function, format, random_call(function->domain, format), &worst);
  const double *in = worst.call.in, *out = worst.call.out;
  if (!lists_calls) printf("%.3f at (%a, %a, %a, %a), which gives (%a, %a)\n", worst.error, in[0], in[1], in[2], in[3], out[0], out[1]);
}

int main(int argc, char **argv) {
  lists_calls = argc > 3;
  for (size_t i = 0; argc >= 3 && i < sizeof functions / sizeof *functions; i++)
    if (strcmp(functions[i].name, argv[1]) == 0) {
      measure(&functions[i], &f32, atol(argv[2]));
      measure(&functions[i], &f64, atol(argv[2]));
      return 0;
    }
  return 2;
}
