// Switches, dense and sparse, with tables of results; calls through pointers and without prototypes.
#include <stdio.h>
#include <stdlib.h>

#define DENSE(name, type, first)                                  \
  __attribute__((noinline)) int name(type key, int state) {       \
    switch (key) {                                                \
    case first: state += 3;                                       \
    case first + 1: state *= 5; break;                            \
    case first + 2: case first + 9: return -state;                \
    case first + 4: state = printf("four "); break;               \
    case first + 5: state ^= 77; break;                           \
    case first + 7: break;                                        \
    default: state = 1000;                                        \
    }                                                             \
    return state + 1;                                             \
  }
DENSE(of_char, signed char, -3)
DENSE(of_byte, unsigned char, 124)
DENSE(of_int, int, 2147483630)
DENSE(of_long, long long, 0x100000000)

__attribute__((noinline)) int sparse(long key) {
  switch (key) {
  case -1000000: return puts("far below");
  case 0 ... 5: return 1;
  case 100: return puts("hundred");
  case 1L << 40: return 3;
  case 7: return 9;
  }
  return 0;
}

__attribute__((noinline)) const char *word(int key) {
  switch (key) {
  case 0: return "zero";
  case 1: return "one";
  case 2: return "two";
  case 3: return "three";
  }
  return "many";
}

static int descending(const void *a, const void *b) { return *(const int *)b - *(const int *)a; }

int main(void) {
  for (int i = -2; i < 12; i++) {
    printf("%d %d %d", of_char(i - 3, i), of_byte(i + 124, i), of_int(i + 2147483630, i));
    printf(" %d %d %d %s\n", of_long(i + 0x100000000, i), of_long(i + 0x200000000, i), sparse(i), word(i));
  }
  printf("%d\n", sparse(1L << 40) + sparse(-1000000));
  int numbers[] = {3, 9, -1, 4};
  qsort(numbers, 4, sizeof *numbers, descending);
  int (*volatile print)(const char *, ...) = printf;
  print("%d %d %d %d %.1f\n", numbers[0], numbers[1], numbers[2], numbers[3], 2.5);
  return 7;
}
