// Times six OpenMP kernels beside their twins in kernels.cu, on data that stays on the device.
// Usage: program CUDA_IMAGE SHRINK REPEATS. Prints each name with the best time of each version.
#include <dlfcn.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#define PARAMETERS float *out, const float *a, const float *b, const int *index, int n
#define LOOP target teams distribute parallel for is_device_ptr(out, a, b, index)

enum { BLOCK = 256, DOT_BLOCKS = 1024, LONGEST_ROW = 15 };

static void copy_in(void *to, const void *from, size_t size) {
  omp_target_memcpy(to, from, size, 0, 0, omp_get_default_device(), omp_get_initial_device());
}

static void copy_out(void *to, const void *from, size_t size) {
  omp_target_memcpy(to, from, size, 0, 0, omp_get_initial_device(), omp_get_default_device());
}

static void triad(PARAMETERS) {
#pragma omp LOOP
  for (int i = 0; i < n; i++) out[i] = a[i] + 2.5f * b[i];
}

// Stays mapped, so that no copy is timed.
static float total;

static void dot(PARAMETERS) {
#pragma omp LOOP reduction(+ : total)
  for (int i = 0; i < n; i++) total += a[i] * b[i];
}

static void stencil(PARAMETERS) {
#pragma omp LOOP collapse(2)
  for (int y = 1; y < n - 1; y++)
    for (int x = 1; x < n - 1; x++) {
      const int i = y * n + x;
      out[i] = 0.25f * (a[i - n] + a[i + n] + a[i - 1] + a[i + 1]);
    }
}

static void gemm(PARAMETERS) {
#pragma omp LOOP collapse(2)
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      float sum = 0;
      for (int k = 0; k < n; k++) sum += a[i * n + k] * b[k * n + j];
      out[i * n + j] = sum;
    }
}

// `index` holds the start of each row, and then the columns.
static void spmv(PARAMETERS) {
#pragma omp LOOP
  for (int row = 0; row < n; row++) {
    const int *column = index + n + 1;
    float sum = 0;
    for (int k = index[row]; k < index[row + 1]; k++) sum += a[k] * b[column[k]];
    out[row] = sum;
  }
}

static void nbody(PARAMETERS) {
#pragma omp LOOP
  for (int i = 0; i < n; i++) {
    float potential = 0;
    for (int j = 0; j < n; j++) {
      const float x = a[3 * j] - a[3 * i], y = a[3 * j + 1] - a[3 * i + 1], z = a[3 * j + 2] - a[3 * i + 2];
      potential += b[j] / __builtin_sqrtf(x * x + y * y + z * z + 0.01f);
    }
    out[i] = potential;
  }
}

static void *driver_function(const char *name) {
  static void *driver;
  // A machine without the toolkit may have only the name with a version.
  if (!driver) driver = dlopen("libcuda.so", RTLD_NOW);
  if (!driver) driver = dlopen("libcuda.so.1", RTLD_NOW);
  void *function = driver ? dlsym(driver, name) : NULL;
  if (!function) fprintf(stderr, "the driver has no %s\n", name), exit(1);
  return function;
}

#define CUDA(name, parameters, ...) \
  if (((int(*) parameters)driver_function(#name))(__VA_ARGS__)) fprintf(stderr, #name " failed\n"), exit(1)

static void *load_module(const char *path) {
  static _Alignas(8) char image[1 << 20];
  FILE *file = fopen(path, "rb");
  if (!file || !fread(image, 1, sizeof image, file)) perror(path), exit(1);
  void *context, *module;
  // The OpenMP runtime uses this context too, but need not leave it current.
  CUDA(cuDevicePrimaryCtxRetain, (void **, int), &context, 0);
  CUDA(cuCtxSetCurrent, (void *), context);
  CUDA(cuModuleLoadDataEx, (void **, void *, int, void *, void *), &module, image, 0, NULL, NULL);
  return module;
}

static void launch(void *function, int blocks, PARAMETERS) {
  struct { const void *pointers[4]; long size; } arguments = {{out, a, b, index}, n};
  size_t size = sizeof arguments;
  void *extra[] = {(void *)1, &arguments, (void *)2, &size, NULL};
  CUDA(cuLaunchKernel, (void *, int, int, int, int, int, int, int, void *, void *, void *),
       function, blocks, 1, 1, BLOCK, 1, 1, 0, NULL, NULL, extra);
  CUDA(cuStreamSynchronize, (void *), NULL);
}

static void *on_device(const void *data, size_t size) {
  void *copy = omp_target_alloc(size, omp_get_default_device());
  copy_in(copy, data, size);
  return copy;
}

int main(int argc, char **argv) {
  if (argc != 4) return 2;
  const int shrink = atoi(argv[2]), repeats = atoi(argv[3]);
  const int count = (1 << 26) / shrink / shrink, side = 8192 / shrink, rows = count / (LONGEST_ROW + 1) - 1;
  const struct { const char *name; void (*run)(PARAMETERS); int n, threads; } kernels[] = {
      {"triad", triad, count, count},
      {"dot", dot, count, count < DOT_BLOCKS * BLOCK ? count : DOT_BLOCKS * BLOCK},
      {"stencil", stencil, side, (side - 2) * (side - 2)},
      {"gemm", gemm, side / 4, side * side / 16},
      {"spmv", spmv, rows, rows},
      {"nbody", nbody, count / 256, count / 256},
  };

  const size_t bytes = count * sizeof(float);
  float *values = malloc(bytes), *zeros = calloc(1, bytes), *results[2] = {malloc(bytes), malloc(bytes)};
  int *matrix = calloc(1, bytes);
  for (int i = 0; i < count; i++) values[i] = 0.5f + i % 1021 / 1024.0f;
  for (int row = 0; row < rows; row++) {
    matrix[row + 1] = matrix[row] + 1 + row % LONGEST_ROW;
    for (int k = matrix[row]; k < matrix[row + 1]; k++) matrix[rows + 1 + k] = (row + k % 997) % rows;
  }
  float *out = on_device(zeros, bytes), *a = on_device(values, bytes), *b = on_device(values, bytes);
  int *index = on_device(matrix, bytes);
  void *module = load_module(argv[1]);
#pragma omp target enter data map(to : total)

  for (int k = 0; k < sizeof kernels / sizeof *kernels; k++) {
    void *function;
    CUDA(cuModuleGetFunction, (void **, void *, const char *), &function, module, kernels[k].name);
    double best[2] = {1e9, 1e9};
    for (int is_cuda = 0; is_cuda < 2; is_cuda++) {
      copy_in(out, zeros, bytes);
      for (int repeat = 0; repeat < repeats; repeat++) {
        const double start = omp_get_wtime();
        if (is_cuda) launch(function, (kernels[k].threads + BLOCK - 1) / BLOCK, out, a, b, index, kernels[k].n);
        else kernels[k].run(out, a, b, index, kernels[k].n);
        best[is_cuda] = __builtin_fmin(best[is_cuda], omp_get_wtime() - start);
      }
      copy_out(results[is_cuda], out, bytes);
      if (kernels[k].run == dot && !is_cuda) {
#pragma omp target update from(total)
        results[0][0] = total;
      }
    }
    for (int i = 0; i < count; i++)
      if (!(__builtin_fabsf(results[0][i] - results[1][i]) <= 1e-3f * results[1][i]))
        return fprintf(stderr, "%s[%d]: %g, but %g in CUDA\n", kernels[k].name, i, results[0][i], results[1][i]), 1;
    printf("%s %g %g\n", kernels[k].name, best[0], best[1]);
  }
  return 0;
}
