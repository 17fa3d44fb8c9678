// A stand-in for the HIP runtime: what the built-in runtime needs of it.
// This is compiled after connection.c, as one file.

// `hipDeviceProp_tR0600`, with the fields that are left zero lumped together.
typedef struct {
  char name[256], uuid[16], luid[8];
  unsigned luid_mask;
  size_t total_global_mem, shared_mem_per_block;
  int regs_per_block, warp_size;
  size_t mem_pitch;
  int threads_grid_and_clock[8];
  size_t total_const_mem;
  int major, minor;
  size_t texture_alignments[2];
  int device_overlap, multi_processor_count, modes[4], textures[27], surfaces[13];
  size_t surface_alignment;
  int bus_and_caches[12], max_threads_per_multi_processor, supported[3];
  size_t shared_mem_per_multiprocessor;
  int managed_and_boards[6], pageable_memory_access, launches[5];
  size_t shared_mem_per_block_optin;
  int access[4];
  size_t reserved_shared_mem_per_block;
  int features[13], reserved[63], hip_reserved[32];
  char gcn_arch_name[256];
  size_t hip_only[7];
} Properties;

#define USABLE \
  if (chip.units == 0) return NOT_INITIALIZED; \
  if (sticky) return sticky

int hipInit(unsigned flags) { return start(flags); }
int hipGetDeviceCount(int *count) { USABLE; return *count = 1, SUCCESS; }
int hipGetDevice(int *device) { return *device = 0, SUCCESS; }
int hipSetDevice(int device) { return device ? INVALID_DEVICE : SUCCESS; }
int hipDeviceSynchronize(void) { USABLE; return SUCCESS; }
int hipDrvGetErrorName(int error, const char **name) { return (*name = name_of(error)) ? SUCCESS : INVALID_VALUE; }
int hipDrvGetErrorString(int error, const char **text) { return *text = "refused by the simulator", SUCCESS; }
int hipDeviceGetLimit(size_t *value, int limit) { USABLE; return limit ? INVALID_VALUE : (*value = limits[limit], SUCCESS); }
int hipDeviceSetLimit(int limit, size_t value) { USABLE; return limit || value > 131056 ? INVALID_VALUE : (limits[limit] = value, SUCCESS); }

int hipGetDevicePropertiesR0600(Properties *properties, int device) {
  USABLE;
  *properties = (Properties){"simulator", .total_global_mem = chip.memory, .warp_size = chip.warp_size,
                             .multi_processor_count = chip.units, .max_threads_per_multi_processor = 2048};
  sprintf(properties->gcn_arch_name, "%s:sramecc+:xnack-", chip.name);
  return device ? INVALID_DEVICE : SUCCESS;
}

int hipModuleLoadData(Handle *module, const Elf64_Ehdr *image) {
  USABLE;
  if ((uintptr_t)image % 8 || memcmp(image, ELFMAG, SELFMAG) || image->e_machine != EM_AMDGPU) return INVALID_IMAGE;
  Reply reply = ask((Request){LOAD, {0}, elf_size(image)}, image, NULL);
  return *module = reply.words[0], reply.status;
}

int hipModuleUnload(Handle module) { USABLE; return ask((Request){UNLOAD, {module}}, NULL, NULL).status; }
int hipModuleGetFunction(Handle *function, Handle module, const char *name) { USABLE; return find_function(function, module, name); }
int hipFuncGetAttribute(int *value, int attribute, Handle function) { USABLE; return describe(value, attribute, function); }

int hipModuleGetGlobal(uint64_t *address, size_t *size, Handle module, const char *name) {
  USABLE;
  return find_global(address, size, module, name);
}

int hipModuleLaunchKernel(Handle function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                          unsigned bz, unsigned shared, Handle stream, void **parameters, void **extra) {
  USABLE;
  if (stream || parameters) return NOT_SUPPORTED;
  if (((uint64_t)gx * bx | (uint64_t)gy * by | (uint64_t)gz * bz) > UINT32_MAX) return INVALID_VALUE;
  return launch((Request){LAUNCH, {function, gx, gy, gz, bx, by, bz, shared}}, extra, 3);
}

int hipMalloc(uint64_t *address, size_t size) { USABLE; return allocate(address, size); }
int hipFree(uint64_t address) { USABLE; return ask((Request){FREE, {address}}, NULL, NULL).status; }
int hipHostMalloc(void **address, size_t size, unsigned flags) { USABLE; return pin(address, size); }
int hipHostFree(void *address) { USABLE; return unpin(address); }
int hipMemcpyHtoD(uint64_t to, const void *from, size_t size) { USABLE; return ask((Request){WRITE, {to}, size}, from, NULL).status; }
int hipMemcpyDtoH(void *to, uint64_t from, size_t size) { USABLE; return ask((Request){READ, {from, size}}, NULL, to).status; }
