// Odd and wide integers, and the builtins that become integer intrinsics.
#include <stdint.h>
#include <stdio.h>

typedef unsigned __int128 u128;
static volatile uint64_t seeds[] = {0, 1, 0x80, 0x7fffffff, 0x8000000000000000, 0xfedcba9876543210, -1, 77};
enum { COUNT = sizeof seeds / sizeof *seeds };
static uint64_t digest;

static void note(u128 value) { digest = (digest ^ (uint64_t)value ^ (uint64_t)(value >> 64) * 3) * 0x100000001b3 + 1; }
static void report(const char *what) { printf("%s %016llx\n", what, (unsigned long long)digest); }

#define EXERCISE(name, U, S, bits)                                                  \
  __attribute__((noinline)) S name##_divide(S a, S b) { return a / b + a % b; }     \
  static void name(void) {                                                          \
    for (int i = 0; i < COUNT * COUNT; i++) {                                       \
      U a = (U)((u128)seeds[i / COUNT] * 0x10000000f), b = (U)seeds[i % COUNT], r;  \
      S s;                                                                          \
      note((U)(a + b)), note((U)(a - b)), note((U)(a << i % (bits) / 2));           \
      note(a >> i % (bits)), note((S)a >> i % (bits)), note(((S)a < (S)b) + 2 * (a < b)); \
      if (b) note(a / b), note(a % b);                                              \
      if ((S)b > 1) note(name##_divide(a, b));                                      \
      note(__builtin_add_overflow(a, b, &r)), note(r);                              \
      note(__builtin_sub_overflow((S)a, (S)b, &s)), note(s);                        \
      note(__builtin_mul_overflow(a, b, &r)), note(r);                              \
      note(__builtin_popcountg(a)), note(__builtin_clzg(a, 99)), note(__builtin_ctzg(a, 99)); \
      note((U)((double)a / 3)), note((S)((float)(S)a / 3));                         \
    }                                                                               \
    report(#name);                                                                  \
  }

EXERCISE(of_8, uint8_t, int8_t, 8)
EXERCISE(of_16, uint16_t, int16_t, 16)
EXERCISE(of_17, unsigned _BitInt(17), _BitInt(17), 17)
EXERCISE(of_32, uint32_t, int32_t, 32)
EXERCISE(of_47, unsigned _BitInt(47), _BitInt(47), 47)
EXERCISE(of_64, uint64_t, int64_t, 64)
EXERCISE(of_128, u128, __int128, 128)

static void bits(void) {
  for (int i = 0; i < COUNT * COUNT; i++) {
    uint64_t a = seeds[i / COUNT], b = seeds[i % COUNT];
    int64_t product;
    note(__builtin_bswap16(a)), note(__builtin_bswap32(a)), note(__builtin_bswap64(a));
    note(__builtin_bitreverse8(a)), note(__builtin_bitreverse32(a)), note(__builtin_bitreverse64(a));
    note(__builtin_rotateleft8(a, i)), note(__builtin_rotateleft32(a, i)), note(__builtin_rotateright64(a, i));
    note(i ? a << i | b >> (64 - i) : a), note(i ? a >> i | b << (64 - i) : a);
    note(__builtin_elementwise_add_sat((int32_t)a, (int32_t)b)), note(__builtin_elementwise_sub_sat(a, b));
    note(__builtin_smulll_overflow(a, b, (long long *)&product)), note(product);
    note((unsigned _BitInt(200))a * b * a >> 70);
  }
  report("bits");
}

int main(void) { of_8(), of_16(), of_17(), of_32(), of_47(), of_64(), of_128(), bits(); }
