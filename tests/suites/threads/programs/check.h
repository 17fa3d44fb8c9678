#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CHECK(condition) \
  ((condition) ? (void)0 : (printf("line %d: %s\n", __LINE__, #condition), exit(1)))
#define PRAGMA(...) _Pragma(#__VA_ARGS__)

static inline int next(int *counter) { return __atomic_fetch_add(counter, 1, __ATOMIC_SEQ_CST); }
static inline int peek(int *counter) { return __atomic_load_n(counter, __ATOMIC_SEQ_CST); }
