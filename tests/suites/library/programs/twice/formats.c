// Every conversion of printf, held against the host's.
#include <limits.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <wchar.h>
#pragma clang diagnostic ignored "-Wformat"

// NVIDIA's printf is the driver's, so there the library's formats show through snprintf.
#ifdef __NVPTX__
#define printf(...) ({ int put = snprintf(line, sizeof line, __VA_ARGS__); (printf)("%s", line); put; })
#define vprintf(...) (vsnprintf(line, sizeof line, __VA_ARGS__), (printf)("%s", line))
#endif

static void forward(const char *format, ...) {
  char line[64];
  va_list arguments;
  va_start(arguments, format);
  vprintf(format, arguments);
  va_end(arguments);
}

static void show(void) {
  char line[400], local[] = "on the stack", unended[3] = {'a', 'b', 'c'};
  double infinity = __builtin_inf(), nan = __builtin_nan("");
  printf("plain, 100%% and %y\n");
  printf("%d %i %u %d %d|%5d|%-5d|%05d|%+d|% d|%+.3d|%8.3d|%08.3d|%.0d|\n", 0, -7, -1, INT_MIN, INT_MAX, 42, 42, -42, 1, 1, 5, -5, 5, 0);
  printf("%hhd %hhu %hd %hu %ld %llu %jd %zu %td %lld\n", 200, -1, 40000, -1, -5000000000L, ULLONG_MAX, (intmax_t)-1, (size_t)9, (ptrdiff_t)-9, LLONG_MIN);
  printf("%o %#o %#o %#.0o %x %X %#x %#X %#x %#010x %-#8x| %b %#B %lx\n", 8, 8, 0, 0, 0xbeef, 0xbeef, 255, 255, 0, 255, 255, 5, 5, ~0UL);
  printf("%c|%3c|%-3c|%s|%15s|%-15s|%.2s|%.3s|%s|%ls|%lc\n", 'a', 'b', 'c', "literal", local, local, local, unended, "", L"wide", L'w');
  printf("%p|%8p|%-8p|%s\n", (void *)0x1234abcd, (void *)0, (void *)16, (char *)0);
  printf("%*d|%-*d|%*d|%.*f|%*.*f|%.*d|%.*s\n", 6, 1, 6, 2, -6, 3, 2, 3.14159, 9, 3, 2.5, -1, 4, 4, local);
  printf("%3$s %1$d %2$.1f %1$*4$d\n", 1, 2.5, "third", 4);
  printf("%f %f %.0f %.0f %.0f %#.0f %.1f %.2f %f %+010.2f % .3f %-9.1f|\n", 0.0, -0.0, 0.5, 1.5, 2.5, 3.0, 0.25, 999.996, 1e-9, -3.14159, 2.0, 1.0f);
  printf("%e %.0e %#.0e %E %.2e %12.3e %e %.3e\n", 0.0, 15.0, 25.0, 1e100, 9.996, -1e-5, 5e-324, 999999999.5);
  printf("%g %g %g %g %g %g %G %.0g %.1g %#g %#.3g %g %.10g %g\n", 0.0, 100000.0, 1000000.0, 0.0001, 0.00001, 123456789.0, 1e-10, 25.0, 0.15, 1.0, 99.99, 999999.5, 0.1, 1.5);
  printf("%a %a %A %.0a %.0a %.1a %#.0a %.15a %a %012a %.2a\n", 0.0, 1.0, 255.5, 1.5, 2.5, 1.99, 1.0, 0.1, 5e-324, -1.5, 1.00976562500);
  printf("%f %F %+e %08g %-6a| %f %G\n", infinity, -infinity, infinity, infinity, infinity, nan, nan);
  printf("%.0f\n", 1.7976931348623157e308);
  printf("%.60f %.20g\n", 0.1, 2.2250738585072014e-308);
  int length = printf("%d %ld %c %f\n", 1, 2L, '3', 4.0);
  char small[6] = "xxxxx", whole[16];
  int wanted = snprintf(small, 4, "%d", 123456), none = snprintf(NULL, 0, "%5s", "a"), made = sprintf(whole, "<%x>", 171);
  printf("%d %d %s %c %d %d %s\n", length, wanted, small, small[4], none, made, whole);
  forward("%d %f %s\n", 1, 2.0, "forwarded");
  puts(local);
  printf("%d\n", putchar('!'));
}

enum { THREADS = 64, ROOM = 420 };

static void format_at_random(char *text, uint64_t seed) {
  uint64_t bits = (seed + 1) * 0x9e3779b97f4a7c15;
  bits ^= bits >> 29;
  // Half are of a moderate size.
  if (seed % 2) bits = (bits & 0x80ffffffffffffff) + (1015ULL << 52);
  double number;
  __builtin_memcpy(&number, &bits, sizeof number);
  int precision = seed % 19;
  snprintf(text, ROOM, "%.*e %.*g %.*a %.*f", precision, number, precision, number, precision, number, precision, seed % 2 ? number : 0);
}

int main(void) {
  for (int on_device = 0; on_device < 2; on_device++) {
    static char texts[THREADS][ROOM];
    __builtin_memset(texts, 0, sizeof texts);
#pragma omp target if (on_device)
    show();
#pragma omp target teams distribute parallel for if (target : on_device) map(texts)
    for (int index = 0; index < THREADS; index++) format_at_random(texts[index], index);
    for (int index = 0; index < THREADS; index++) puts(texts[index]);
    puts("---");
  }
}
