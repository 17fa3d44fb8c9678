// A threaded interpreter, with a table of labels and one of their differences.
#include <stdio.h>

static int interpret(const char *code) {
  static void *const labels[] = {&&add, &&twice, &&again, &&stop};
  static const int distances[] = {&&add - &&add, &&twice - &&add, &&again - &&add, &&stop - &&add};
  const char *next = code;
  int value = 0;
  goto *labels[*next++ - '0'];
add:
  value += 3;
  goto *labels[*next++ - '0'];
twice:
  value *= 2;
  goto *(&&add + distances[*next++ - '0']);
again:
  if (value < 500) next = code;
  goto *labels[*next++ - '0'];
stop:
  return value;
}

int main(void) { printf("%d %d\n", interpret("0103"), interpret("00123")); }
