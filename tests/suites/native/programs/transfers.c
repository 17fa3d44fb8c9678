// Copies, moves and fills of each length around the limits of inline code.
#include <stdio.h>
#include <string.h>

static unsigned char bytes[400];

static void report(void) {
  unsigned digest = 0;
  for (int i = 0; i < 400; i++) digest = digest * 31 + bytes[i], bytes[i] = i * 7;
  printf("%08x\n", digest);
}

#define TRY(size)                                                          \
  memcpy(bytes + 201, bytes + one, size), report();                        \
  memmove(bytes + 3, bytes + one, size), report();                         \
  memmove(bytes + one, bytes + 3, size), report();                         \
  memset(bytes + one, 0xf0 + one, size), memset(bytes + 203, 0, size), report();

int main(int one, char **argv) {
  report();
  TRY(0) TRY(1) TRY(3) TRY(7) TRY(15) TRY(16) TRY(31) TRY(127) TRY(128) TRY(129) TRY(one * 150)
}
