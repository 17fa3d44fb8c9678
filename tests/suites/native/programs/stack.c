// Arrays of run-time size, `alloca`, and frames that are large or over-aligned.
#include <alloca.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

__attribute__((noinline)) void fill(int *numbers, int count, int value) {
  for (int i = 0; i < count; i++) numbers[i] = value + i;
}

static long recurse(int depth) {
  int own[depth + 1];
  fill(own, depth + 1, depth);
  long below = depth ? recurse(depth - 1) : 0;
  return below + own[0] + own[depth];
}

// These two would take gigabytes if nothing were given back.
static long in_loop(int size) {
  long total = 0;
  for (int round = 0; round < 5000; round++) {
    int numbers[size];
    fill(numbers, 2, round);
    total += numbers[1];
  }
  return total;
}

__attribute__((noinline)) int in_call(int size) {
  int *numbers = alloca(size);
  fill(numbers, 2, 5);
  return numbers[1];
}

static int chain(int count) {
  struct link { struct link *next; int value; } *head = 0;
  for (int i = 0; i < count; i++) {
    struct link *link = alloca(sizeof *link);
    *link = (struct link){head, i};
    head = link;
  }
  int total = 0;
  for (; head; head = head->next) total = total * 3 + head->value;
  return total;
}

__attribute__((noinline)) int misses(void *volatile address, uintptr_t align) { return (uintptr_t)address % align; }

__attribute__((noinline)) int large(int size) {
  int huge[300000];
  _Alignas(64) char line[3];
  _Alignas(8192) char page[5];
  _Alignas(256) char varying[size];
  fill(huge, 300000, size), memset(line, 1, 3), memset(page, 2, 5);
  printf("%d %d %d\n", misses(line, 64), misses(page, 8192), misses(varying, 256));
  return huge[0] + huge[299999] + line[2] + page[4];
}

static void *work(void *result) {
  for (int i = 0; i < 200; i++) *(long *)result += recurse(50 + *(long *)result % 7);
  return 0;
}

int main(int argc, char **argv) {
  long calls = 0, results[3] = {1, 2, 3};
  for (int i = 0; i < 5000; i++) calls += in_call(argc << 20);
  printf("%ld %ld %d %d\n", in_loop(argc << 18), calls, chain(argc + 9), large(argc));
  pthread_t threads[3];
  for (int i = 0; i < 3; i++) pthread_create(&threads[i], 0, work, &results[i]);
  for (int i = 0; i < 3; i++) pthread_join(threads[i], 0), printf("%ld\n", results[i]);
}
