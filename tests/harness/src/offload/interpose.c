// Comes between the program and libomptarget, for what a driver is never told.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

typedef struct {
  int32_t version, count;
  void *arrays[6];
  uint64_t trip_count, flags;
  uint32_t teams[3], threads[3], shared_bytes;
} KernelArguments;

typedef struct { char *start, *end, *entries, *entries_end; } Image;
typedef struct { int32_t count; Image *images; char *entries, *entries_end; } Descriptor;
typedef struct { uint64_t zero; uint16_t version, kind; uint32_t flags; uint64_t address, name, size, data, aux; } Entry;
typedef struct { uint64_t address, name, size; uint32_t flags, data; } Entry19;
enum { REQUIRES = 0x10, UNIFIED_SHARED_MEMORY = 0x8 };

static bool requires_unified_memory;
static void use_stand_ins(Descriptor *descriptor);

void __tgt_register_lib(Descriptor *descriptor) {
  char *first = descriptor->entries, *end = descriptor->entries_end;
  bool is_19 = first < end && (((Entry *)first)->zero != 0 || ((Entry *)first)->version != 1);
  for (char *at = first; at < end; at += is_19 ? sizeof(Entry19) : sizeof(Entry)) {
    uint32_t flags = is_19 ? ((Entry19 *)at)->flags : ((Entry *)at)->flags;
    uint64_t data = is_19 ? ((Entry19 *)at)->data : ((Entry *)at)->data;
    requires_unified_memory |= flags == REQUIRES && data & UNIFIED_SHARED_MEMORY;
  }
  use_stand_ins(descriptor);
  __typeof__(__tgt_register_lib) *pass_on = dlsym(RTLD_NEXT, __func__);
  pass_on(descriptor);
}

// Zero teams leaves their number to the runtime; -1 is a region without `teams`.
int __tgt_target_kernel(void *location, int64_t device, int32_t teams, int32_t threads, void *region,
                        KernelArguments *arguments) {
  __typeof__(__tgt_target_kernel) *launch = dlsym(RTLD_NEXT, __func__);
  const char *chosen = getenv("OMPIR_SIMULATOR_TEAMS");
  if (!chosen || teams != 0 || arguments->teams[0] != 0)
    return launch(location, device, teams, threads, region, arguments);
  KernelArguments changed = *arguments;
  changed.teams[0] = atoi(chosen);
  return launch(location, device, changed.teams[0], threads, region, &changed);
}
