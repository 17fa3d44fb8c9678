// Passes a stand-in driver's requests on to driver.rs. Every call is synchronous.
#include <elf.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

// CUDA and HIP agree on these.
enum {
  SUCCESS = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2, NOT_INITIALIZED = 3, NO_DEVICE = 100, INVALID_DEVICE = 101,
  INVALID_IMAGE = 200, INVALID_CONTEXT = 201, INVALID_PTX = 218, NOT_FOUND = 500, LAUNCH_FAILED = 719, NOT_SUPPORTED = 801
};
enum { STACK_LIMIT = 0, HEAP_LIMIT = 2, LIMITS = 8 };

enum { UNIFY, CHIP, LOAD, UNLOAD, FUNCTION, GLOBAL, DESCRIBE, ALLOW_SHARED, ALLOCATE, FREE, PIN, UNPIN, WRITE, READ, LAUNCH, STAND_IN };
enum { FAULT_EXIT = 70, ABORT = 4243, PAGE = 4096 };

typedef uint64_t Handle;
typedef struct { uint64_t kind, words[10], size; } Request;
typedef struct { uint64_t status, words[2], size; } Reply;
typedef struct { uint64_t memory, free; uint32_t warp_size, units, capability; char name[28]; } Chip;

static int server = -1;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Chip chip;
// Zero stands for the driver's default, which the simulator applies.
static size_t limits[LIMITS];
// What a kernel's fault makes of all later work.
static _Atomic int sticky;

// After a misuse of the driver the simulator hangs up, and reports it.
static void give_up(void) {
  fflush(NULL);
  _exit(FAULT_EXIT);
}

static void send_all(const void *data, size_t size) {
  for (ssize_t n; size > 0; data = (const char *)data + n, size -= n)
    if ((n = write(server, data, size)) <= 0) give_up();
}

static void receive_all(void *data, size_t size) {
  for (ssize_t n; size > 0; data = (char *)data + n, size -= n)
    if ((n = read(server, data, size)) <= 0) give_up();
}

// The bytes of the reply go to `output`, or without one to standard output.
static Reply ask(Request request, const void *input, void *output) {
  Reply reply;
  pthread_mutex_lock(&lock);
  send_all(&request, sizeof request);
  send_all(input, request.size);
  receive_all(&reply, sizeof reply);
  void *bytes = output ? output : malloc(reply.size);
  receive_all(bytes, reply.size);
  pthread_mutex_unlock(&lock);
  if (!output) {
    fwrite(bytes, 1, reply.size, stdout);
    if (reply.size) fflush(stdout);
    free(bytes);
  }
  if (reply.status == ABORT) abort();
  return reply;
}

static void connect_once(void) {
  struct sockaddr_un address = {AF_UNIX};
  const char *path = getenv("OMPIR_SIMULATOR_SOCKET");
  if (!path || strlen(path) >= sizeof address.sun_path) return;
  strcpy(address.sun_path, path);
  int attempt = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (!connect(attempt, (struct sockaddr *)&address, sizeof address)) server = attempt;
}

static int start(unsigned flags) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, connect_once);
  return flags || server < 0 ? INVALID_VALUE : ask((Request){CHIP}, NULL, &chip).status;
}

// The section headers come last in every image that is loaded here.
static size_t elf_size(const Elf64_Ehdr *image) { return image->e_shoff + image->e_shnum * image->e_shentsize; }

static int find_function(Handle *function, Handle module, const char *name) {
  Reply reply = ask((Request){FUNCTION, {module}, strlen(name)}, name, NULL);
  return *function = reply.words[0], reply.status;
}

static int find_global(uint64_t *address, size_t *size, Handle module, const char *name) {
  Reply reply = ask((Request){GLOBAL, {module}, strlen(name)}, name, NULL);
  return *address = reply.words[0], *size = reply.words[1], reply.status;
}

// Attribute 0 is the largest block.
static int describe(int *value, int attribute, Handle function) {
  *value = attribute == 0 ? ask((Request){DESCRIBE, {function}}, NULL, NULL).words[0] : 0;
  return SUCCESS;
}

static int allocate(uint64_t *address, size_t size) {
  Reply reply = ask((Request){ALLOCATE, {size}}, NULL, NULL);
  return *address = reply.words[0], reply.status;
}

// A driver does not clear it.
static int pin(void **address, size_t size) {
  size = (size + PAGE - 1) / PAGE * PAGE;
  *address = memset(aligned_alloc(PAGE, size), 0xa5, size);
  return ask((Request){PIN, {(uintptr_t)*address, size, getpid()}}, NULL, NULL).status;
}

static int unpin(void *address) {
  int status = ask((Request){UNPIN, {(uintptr_t)address}}, NULL, NULL).status;
  return free(address), status;
}

// `extra` is null or {1, arguments, 2, &size, end}. A fault shows only in the calls that follow.
static int launch(Request request, void **extra, uintptr_t end) {
  if (extra && ((uintptr_t)extra[0] != 1 || (uintptr_t)extra[2] != 2 || (uintptr_t)extra[4] != end)) return INVALID_VALUE;
  request.words[8] = limits[STACK_LIMIT], request.words[9] = limits[HEAP_LIMIT];
  request.size = extra ? *(size_t *)extra[3] : 0;
  int status = ask(request, extra ? extra[1] : NULL, NULL).status;
  return status == LAUNCH_FAILED ? (sticky = status, SUCCESS) : status;
}

static const char *name_of(int status) {
  switch (status) {
#define NAMED(name) case name: return #name;
  NAMED(INVALID_VALUE) NAMED(OUT_OF_MEMORY) NAMED(NOT_INITIALIZED) NAMED(NO_DEVICE) NAMED(INVALID_DEVICE) NAMED(INVALID_IMAGE)
  NAMED(INVALID_CONTEXT) NAMED(INVALID_PTX) NAMED(NOT_FOUND) NAMED(LAUNCH_FAILED) NAMED(NOT_SUPPORTED)
  default: return NULL;
  }
}
