// Inline assembly with no instructions, and what is known to be constant.
#include <stdio.h>

int main(int argc, char **argv) {
  int kept = argc + 4, copied = 0, anywhere = 0, in_memory = 8;
  long widened = 0;
  char *pointer = 0;
  double real = 2.5;
  __asm__ volatile("" : : : "memory");
  __asm__("" : "+r"(kept));
  __asm__("" : "=r"(copied), "=g"(anywhere), "=r"(pointer), "+m"(in_memory) : "2"("text"), "0"(kept + 1), "r"(argc), "1"(kept + 2));
  __asm__("" : "=r"(widened) : "0"(70000L * argc));
  __asm__("" : "+g"(real));
  printf("%d %d %d %s %d %ld %g %d\n", kept, copied, anywhere, pointer, in_memory, widened, real, __builtin_constant_p(argc));
}
