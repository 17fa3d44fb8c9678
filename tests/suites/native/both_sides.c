// Compiled twice: by clang as a library, with LIBRARY defined, and by ompir as the program. Each
// side then calls the functions of both, so each must pass arguments and results as the other does.
#include <complex.h>
#include <stdarg.h>
#include <stdio.h>

typedef float floats4 __attribute__((vector_size(16)));
typedef short shorts4 __attribute__((vector_size(8)));
typedef struct { char a[3]; } three;
typedef struct { float x, y, z; } point;
typedef struct { long n; double d; } mixed;
typedef struct { long a, b; } pair;
typedef struct { char a[21]; } odd;
typedef struct { _Alignas(16) long a[3]; } aligned;
typedef struct { int a[100]; } large;

struct side {
  signed char (*narrow)(signed char, unsigned short, _Bool, _BitInt(5));
  double (*crowded)(int, long, char, int, int, short, int, int, char, short, int, float, double, double, double, double, double, double, double, float, _Float16);
  __int128 (*wide)(int, __int128, int, int, __int128, int, __int128);
  point (*small)(three, point, mixed, pair, pair, pair, point, point, point, float complex);
  mixed (*mix)(double complex);
  large (*big)(int, odd, int, aligned, large, odd);
  floats4 (*vectors)(floats4, shorts4, _Float16, double, double, double, double, double, double, floats4);
  _Float16 (*half)(_Float16);
  void (*variadic)(double, const char *, ...);
  void (*listed)(const char *, va_list);
};

static signed char narrow(signed char a, unsigned short b, _Bool c, _BitInt(5) d) { return printf("%d %d %d %d\n", a, b, c, (int)d), a; }

static double crowded(int a, long b, char c, int d, int e, short f, int g, int h, char i, short j, int k, float l, double m, double n, double o, double p, double q, double r, double s, float t, _Float16 u) {
  printf("%d %ld %d %d %d %d %d %d %d %d %d ", a, b, c, d, e, f, g, h, i, j, k);
  printf("%g %g %g %g %g %g %g %g %g %g\n", l, m, n, o, p, q, r, s, t, (double)u);
  return s;
}

static __int128 wide(int a, __int128 b, int c, int d, __int128 e, int f, __int128 g) { return a + 2 * b + 3 * c + 5 * d + 7 * e + 11 * f + 13 * g; }

static point small(three a, point b, mixed c, pair d, pair e, pair f, point g, point h, point i, float complex j) {
  printf("%d %g %ld %g %ld %ld %ld %g %g %g %g\n", a.a[2], b.z, c.n, c.d, d.b, e.a, f.b, g.y, h.z, i.x, cimagf(j));
  return (point){b.x, h.y, i.z};
}

static mixed mix(double complex z) { return (mixed){creal(z), cimag(z)}; }

static large big(int a, odd b, int c, aligned d, large e, odd f) {
  e.a[0] = a + b.a[20] + c + d.a[2] + f.a[0], b.a[20] = 0;
  return e;
}

static floats4 vectors(floats4 a, shorts4 b, _Float16 c, double d, double e, double f, double g, double h, double i, floats4 j) {
  return a * j + __builtin_convertvector(b, floats4) + (float)(c + d + e + f + g + h * i);
}

static _Float16 half(_Float16 a) { return -a; }

static void listed(const char *kinds, va_list list) {
  for (; *kinds; kinds++) switch (*kinds) {
    case 'i': printf("%d ", va_arg(list, int)); break;
    case 'd': printf("%g ", va_arg(list, double)); break;
    case 'w': printf("%ld ", (long)(va_arg(list, __int128) >> 60)); break;
    case 'p': printf("%g ", va_arg(list, point).z); break;
    case 'm': printf("%g ", va_arg(list, mixed).d); break;
    case 'o': printf("%d ", va_arg(list, odd).a[20]); break;
    case 'a': printf("%ld ", va_arg(list, aligned).a[2]); break;
    case 'v': printf("%g ", va_arg(list, floats4)[3]); break;
  }
  printf("\n");
}

static const struct side *other;

static void variadic(double first, const char *kinds, ...) {
  va_list list, copy;
  va_start(list, kinds), va_copy(copy, list);
  printf("%g ", first), listed(kinds, list), other->listed(kinds, copy);
  va_end(list), va_end(copy);
}

static const struct side own = {narrow, crowded, wide, small, mix, big, vectors, half, variadic, listed};

static void call(const struct side *side) {
  __int128 far = (__int128)5 << 70;
  point p = {1, 2, 3}, q = {4, 5, 6};
  odd o = {{[0] = 3, [20] = 40}};
  aligned a = {{1, 2, 500}};
  large l = {{[99] = 17}};
  floats4 v = {1, 2, 3, 4};
  printf("%d\n", side->narrow(-5, 65000, 1, -9));
  printf("%g\n", side->crowded(1, 2, 3, 4, 5, -6, 7, 8, 9, -10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21));
  __int128 w = side->wide(1, far, 2, 3, -far / 3, 4, far + 9);
  printf("%lx %lx\n", (long)(w >> 64), (long)w);
  point r = side->small((three){{1, 2, 3}}, p, (mixed){7, 8}, (pair){9, 10}, (pair){11, 12}, (pair){13, 14}, q, p, q, 2 + 3 * I);
  mixed m = side->mix(6 + 0.5 * I);
  large b = side->big(1, o, 2, a, l, o);
  printf("%g %g %g %ld %g %d %d %d %d\n", r.x, r.y, r.z, m.n, m.d, b.a[0], b.a[99], l.a[0], o.a[20]);
  floats4 u = side->vectors(v, (shorts4){5, -6, 7, 8}, 0.5, 1, 2, 3, 4, 5, 6, v + 1);
  printf("%g %g %g %g %g\n", u[0], u[1], u[2], u[3], (double)side->half(1.5));
  side->variadic(0.5, "");
  side->variadic(1.5, "idpvmoiawiiddddddivpmw", 1, 2.0, p, v, m, o, 3, a, far, 4, 5, 6.0, 7.0, 8.0, 9.0, 10.0, 11.0, 12, v, q, m, far);
}

#ifdef LIBRARY
const struct side *exchange(const struct side *program) {
  call(other = program);
  return &own;
}
#else
const struct side *exchange(const struct side *);

int main(void) {
  other = &own;
  call(other = exchange(&own));
  call(&own);
}
#endif
