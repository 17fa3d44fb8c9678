// Aliases, weak and common symbols, sections, initialisers with addresses, and the C library's own.
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

int table[4] = {1, 2, 3, 4};
extern int same_table[4] __attribute__((alias("table")));
int triple(int value) { return 3 * value; }
int thrice(int) __attribute__((alias("triple")));
__attribute__((weak)) int fallback(void) { return 8; }
__attribute__((common)) int tentative[3];
extern int missing(void) __attribute__((weak));
extern int absent __attribute__((weak));
extern char **environ;

_Alignas(16384) char aligned[2] = {1, 2};
static char vast[1 << 30];
struct { int *inside; int (*own)(int); size_t (*foreign)(const char *); int *none; } pointers = {&table[2], thrice, strlen, &absent};
__attribute__((section("registry"), used)) static const int first = 10, second = 20;
extern const int __start_registry[], __stop_registry[];

int main(int argc, char **argv) {
  same_table[argc] = 20, tentative[argc] = 6, vast[argc << 29] = 9;
  printf("%d %d %d %d %d\n", ((volatile int *)table)[1], thrice(2), fallback(), tentative[1] + tentative[2], vast[1 << 29]);
  printf("%d %d %d\n", missing ? missing() : -1, &absent == 0, pointers.none == 0);
  printf("%d %d %zu %d\n", *pointers.inside, pointers.own(5), pointers.foreign("four"), pointers.own == triple);
  char *volatile address = aligned;
  int total = 0;
  for (const int *entry = __start_registry; entry < __stop_registry; entry++) total += *entry;
  printf("%d %d\n", (int)((uintptr_t)address % 16384), total);
  struct stat status;
  fprintf(stdout, "%d %d", stat(".", &status) == 0 && S_ISDIR(status.st_mode), environ != 0);
  printf(" %d\n", stat("", &status) == -1 && errno == ENOENT);
}
