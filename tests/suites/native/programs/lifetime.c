// The order of constructors, handlers and destructors, when the program ends by `exit`.
#include <stdio.h>
#include <stdlib.h>

extern int __cxa_atexit(void (*)(void *), void *, void *);
extern void *__dso_handle;
static _Thread_local int kept;

static void say(void *text) { puts(text); }
static void late(void) { puts("registered by a handler"); }
static void early(void) { printf("registered by a constructor, %d\n", kept); }
static void handler(void) { puts("handler"), atexit(late); }

__attribute__((constructor)) static void third(void) { puts("third"); }
__attribute__((constructor(200))) static void second(void) { puts("second"), atexit(early); }
__attribute__((constructor(101))) static void first(void) { puts("first"); }
__attribute__((destructor(101))) static void last(void) { printf("last, with no end of line"); }
__attribute__((destructor)) static void sooner(void) { puts("sooner"); }
__attribute__((destructor(200))) static void later(void) { puts("later"); }

int main(void) {
  kept = 4;
  atexit(handler);
  __cxa_atexit(say, "with an argument", &__dso_handle);
  void (*volatile leave)(int) = exit;
  leave(3);
}
