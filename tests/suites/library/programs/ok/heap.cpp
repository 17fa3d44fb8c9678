// Every form of `new` and `delete`, `calloc`, and a heap that is used again and that runs out.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <new>

struct alignas(256) Aligned { int value = 7; };
struct Counted {
  int *count;
  ~Counted() { if (count) ++*count; }
};

static int check(int index) {
  int size = 1 + index * 37 % 300, wrong = 0, destroyed = 0;
  auto *bytes = static_cast<unsigned char *>(std::malloc(size));
  for (int k = 0; k < size; k++) bytes[k] = index;
  auto *one = new long(index);
  auto *many = new (std::nothrow) Counted[3]{{&destroyed}, {&destroyed}, {nullptr}};
  auto *aligned = new Aligned, *several = new Aligned[2];
  char *nothing = new char[0], *other = new char[0];
  for (int k = 0; k < size; k++) wrong += bytes[k] != (unsigned char)index;
  wrong += *one != index || std::uintptr_t(bytes) % 16 || nothing == other;
  wrong += (std::uintptr_t(aligned) | std::uintptr_t(several)) % 256 || aligned->value + several[1].value != 14;
  std::free(bytes);
  std::free(nullptr);
  delete one;
  delete[] many;
  delete aligned;
  delete[] several;
  delete[] nothing;
  delete[] other;
  auto *zeros = static_cast<unsigned char *>(std::calloc(size, 1));
  for (int k = 0; k < size; k++) wrong += zeros[k];
  std::free(zeros);
  return wrong + (destroyed != 2);
}

static int check_limits() {
  int wrong = 0;
  volatile std::size_t huge = std::size_t(1) << 40;
  wrong += std::malloc(huge) || std::malloc(-1 - huge % 2) || std::calloc(huge, huge) || operator new(huge, std::nothrow);
  for (int round = 0; round < 100; round++) {
    void *large = std::malloc(1 << 20);
    wrong += !large;
    std::free(large);
  }
  return wrong;
}

int main() {
  int wrong = 0, *kept;
#pragma omp target teams distribute parallel for reduction(+ : wrong)
  for (int index = 0; index < 150; index++) wrong += check(index);
#pragma omp target map(wrong) map(from : kept)
  {
    wrong += check_limits();
    kept = new int(42);
  }
#pragma omp target map(wrong) is_device_ptr(kept)
  {
    wrong += *kept != 42;
    delete kept;
  }
  std::printf(wrong ? "%d are wrong\n" : "ok\n", wrong);
}
