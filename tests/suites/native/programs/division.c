// On x86 a signed division by zero raises the signal that a program may be waiting for.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

static volatile int zero, quotient;

static void caught(int number) { puts("caught"), exit(5); }

int main(int argc, char **argv) {
  signal(SIGFPE, caught);
  quotient = (argc + 1000) / zero;
  printf("%d\n", quotient);
}
