// A stand-in for the CUDA driver: what libomptarget and the built-in runtime need of it.
// Streams and events have nothing to do. This is compiled after interpose.c and connection.c, as one file.

enum { PRIMARY = 1, ERROR_LOG = 5, ERROR_LOG_BYTES = 6 };

// Each thread has a stack of contexts, and must have the device's on top.
static _Thread_local Handle contexts[8];
static _Thread_local int depth;
static _Atomic int retained;

#define IN_CONTEXT \
  if (contexts[depth] != PRIMARY || retained == 0) return INVALID_CONTEXT; \
  if (sticky) return sticky

// The plugin would skip PTX and AMD code objects. The first request gives the size of the stand-in, if the
// image is for the simulated chip, and the second its bytes.
static void use_stand_ins(Descriptor *descriptor) {
  for (int i = 0; i < descriptor->count; i++) {
    Image image = descriptor->images[i];
    size_t size = image.end - image.start;
    bool is_elf = size >= sizeof(Elf64_Ehdr) && !memcmp(image.start, ELFMAG, SELFMAG);
    if ((is_elf && ((Elf64_Ehdr *)image.start)->e_machine != EM_AMDGPU) || start(0) != SUCCESS) continue;
    if (!(size = ask((Request){STAND_IN, {0}, size}, image.start, NULL).words[0])) continue;
    image.start = malloc(size), image.end = image.start + size;
    ask((Request){STAND_IN}, NULL, image.start);
    // ompir's descriptor is on the heap, but its list of images is constant.
    size = descriptor->count * sizeof image;
    descriptor->images = memcpy(malloc(size), descriptor->images, size);
    descriptor->images[i] = image;
  }
}

int cuInit(unsigned flags) {
  int status = start(flags);
  if (status == SUCCESS && requires_unified_memory) ask((Request){UNIFY, {getpid()}}, NULL, NULL);
  return status;
}

int cuDeviceGetCount(int *count) { return *count = 1, chip.units ? SUCCESS : NOT_INITIALIZED; }
int cuDeviceGet(int *device, int ordinal) { return *device = 0, ordinal ? INVALID_DEVICE : SUCCESS; }
int cuDeviceTotalMem_v2(size_t *bytes) { return *bytes = chip.memory, SUCCESS; }
int cuDevicePrimaryCtxRetain(Handle *context) { return retained++, *context = PRIMARY, SUCCESS; }
int cuDevicePrimaryCtxRelease_v2(void) { return retained == 0 ? INVALID_CONTEXT : (retained--, SUCCESS); }
int cuCtxSetCurrent(Handle context) { return contexts[depth] = context, SUCCESS; }
int cuCtxGetCurrent(Handle *context) { return *context = contexts[depth], SUCCESS; }
int cuCtxPushCurrent_v2(Handle context) { return depth == 7 ? INVALID_VALUE : (contexts[++depth] = context, SUCCESS); }
int cuCtxPopCurrent_v2(Handle *context) { return depth == 0 ? INVALID_CONTEXT : (*context = contexts[depth--], SUCCESS); }
int cuCtxSynchronize(void) { IN_CONTEXT; return SUCCESS; }
int cuCtxGetLimit(size_t *value, unsigned limit) { IN_CONTEXT; return limit < LIMITS ? *value = limits[limit], SUCCESS : INVALID_VALUE; }

// Each thread that the chip can hold gets its stack at once.
int cuCtxSetLimit(unsigned limit, size_t value) {
  IN_CONTEXT;
  if (limit == STACK_LIMIT && value * chip.units * 2048 > chip.free) return OUT_OF_MEMORY;
  return limit < LIMITS ? limits[limit] = value, SUCCESS : INVALID_VALUE;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
  switch (attribute) {
  case 1: case 2: *value = 1024; break;           // threads in a block
  case 5: *value = INT32_MAX; break;              // blocks in a grid
  case 8: *value = 48 << 10; break;               // shared memory
  case 10: *value = chip.warp_size; break;
  case 16: *value = chip.units; break;            // multiprocessors
  case 39: *value = 2048; break;                  // threads on each
  case 75: *value = chip.capability / 10; break;
  case 76: *value = chip.capability % 10; break;
  default: *value = 0;
  }
  return SUCCESS;
}

// The image is a stand-in cubin, or PTX.
int cuModuleLoadDataEx(Handle *module, const void *image, unsigned count, const int *options, void **values) {
  IN_CONTEXT;
  char complaint[1024] = "", *log = NULL;
  size_t room = 0, size = strncmp(image, ELFMAG, SELFMAG) ? strlen(image) : elf_size(image);
  for (unsigned index = 0; index < count; index++) {
    if (options[index] == ERROR_LOG) log = values[index];
    if (options[index] == ERROR_LOG_BYTES) room = (uintptr_t)values[index];
  }
  Reply reply = ask((Request){LOAD, {sizeof complaint - 1}, size}, image, complaint);
  if (log) snprintf(log, room, "%s", complaint);
  return *module = reply.words[0], reply.status ? INVALID_PTX : SUCCESS;
}

int cuModuleUnload(Handle module) { IN_CONTEXT; return ask((Request){UNLOAD, {module}}, NULL, NULL).status; }
int cuModuleGetFunction(Handle *function, Handle module, const char *name) { IN_CONTEXT; return find_function(function, module, name); }
int cuFuncGetAttribute(int *value, int attribute, Handle function) { return describe(value, attribute, function); }

int cuModuleGetGlobal_v2(uint64_t *address, size_t *size, Handle module, const char *name) {
  IN_CONTEXT;
  return find_global(address, size, module, name);
}

// Attribute 8 is the most dynamic shared memory.
int cuFuncSetAttribute(Handle function, int attribute, int value) {
  if (attribute == 8) ask((Request){ALLOW_SHARED, {function, value}}, NULL, NULL);
  return SUCCESS;
}

int cuFuncGetParamInfo(Handle function, size_t index, size_t *offset, size_t *size) {
  *offset = 8 * index, *size = 8;
  return *offset < ask((Request){DESCRIBE, {function}}, NULL, NULL).words[1] ? SUCCESS : INVALID_VALUE;
}

int cuLaunchKernel(Handle function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                   unsigned bz, unsigned shared, Handle stream, void **parameters, void **extra) {
  // A stream brings its context along, and libomptarget's helper threads have no other.
  if (!stream) { IN_CONTEXT; }
  if (sticky) return sticky;
  return parameters ? NOT_SUPPORTED : launch((Request){LAUNCH, {function, gx, gy, gz, bx, by, bz, shared}}, extra, 0);
}

int cuMemAlloc_v2(uint64_t *address, size_t size) { IN_CONTEXT; return size ? allocate(address, size) : INVALID_VALUE; }
int cuMemFree_v2(uint64_t address) { IN_CONTEXT; return ask((Request){FREE, {address}}, NULL, NULL).status; }
int cuMemcpyHtoD_v2(uint64_t to, const void *from, size_t size) { IN_CONTEXT; return ask((Request){WRITE, {to}, size}, from, NULL).status; }
int cuMemcpyDtoH_v2(void *to, uint64_t from, size_t size) { IN_CONTEXT; return ask((Request){READ, {from, size}}, NULL, to).status; }

int cuMemcpyDtoDAsync_v2(uint64_t to, uint64_t from, size_t size) {
  void *bytes = malloc(size);
  cuMemcpyDtoH_v2(bytes, from, size);
  cuMemcpyHtoD_v2(to, bytes, size);
  free(bytes);
  return SUCCESS;
}

int cuMemAllocAsync(uint64_t *address, size_t size) { return cuMemAlloc_v2(address, size); }
int cuMemFreeAsync(uint64_t address) { return cuMemFree_v2(address); }
int cuMemcpyHtoDAsync_v2(uint64_t to, const void *from, size_t size) { return cuMemcpyHtoD_v2(to, from, size); }
int cuMemcpyDtoHAsync_v2(void *to, uint64_t from, size_t size) { return cuMemcpyDtoH_v2(to, from, size); }
int cuMemAllocHost_v2(void **address, size_t size) { return pin(address, size); }
int cuMemHostAlloc(void **address, size_t size, unsigned flags) { IN_CONTEXT; return pin(address, size); }
int cuMemFreeHost(void *address) { return unpin(address); }
int cuDeviceGetName(char *name, int size) { return snprintf(name, size, "simulator"), SUCCESS; }
int cuDeviceGetUuid(char *uuid) { return memset(uuid, 0, 16), SUCCESS; }
int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active) { return *flags = *active = 0, SUCCESS; }
int cuGetErrorString(int error, const char **text) { return *text = "refused by the simulator", SUCCESS; }
int cuGetErrorName(int error, const char **name) { return (*name = name_of(error)) ? SUCCESS : INVALID_VALUE; }
int cuLaunchHostFunc(Handle stream, void (*function)(void *), void *data) { return function(data), SUCCESS; }

int cuStreamAddCallback(Handle stream, void (*function)(Handle, int, void *), void *data) {
  return function(stream, SUCCESS, data), SUCCESS;
}

#define GIVES(name, type, value) int name(type *result) { return *result = value, SUCCESS; }
GIVES(cuCtxGetDevice, int, 0) GIVES(cuDeviceCanAccessPeer, int, 0) GIVES(cuDriverGetVersion, int, 12090)
GIVES(cuEventCreate, Handle, 1) GIVES(cuStreamCreate, Handle, 1)

#define DONE(name) int name(void) { return SUCCESS; }
DONE(cuDevicePrimaryCtxSetFlags_v2)
DONE(cuEventDestroy) DONE(cuEventQuery) DONE(cuEventRecord) DONE(cuEventSynchronize)
DONE(cuStreamDestroy_v2) DONE(cuStreamWaitEvent)
int cuStreamQuery(void) { return sticky; }
int cuStreamSynchronize(void) { return sticky; }

// The plugin switches itself off unless these exist.
#define REFUSED(name) int name(void) { return NOT_SUPPORTED; }
REFUSED(cuCtxEnablePeerAccess) REFUSED(cuMemAllocManaged) REFUSED(cuMemcpyPeerAsync)
REFUSED(cuMemsetD8Async) REFUSED(cuMemsetD16Async) REFUSED(cuMemsetD32Async)
REFUSED(cuMemsetD2D8Async) REFUSED(cuMemsetD2D16Async) REFUSED(cuMemsetD2D32Async)
REFUSED(cuOccupancyMaxPotentialBlockSize)
