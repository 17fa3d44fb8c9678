// A local static is made once, and no thread sees it half made. `std::complex` finds C's functions.
#include <complex>
#include <cstdlib>

extern "C" {
#include "check.h"
}

#pragma omp declare target
int made;

struct Table {
  int entries[8];
  explicit Table(int first) {
#pragma omp atomic
    made++;
    for (int &entry : entries) entry = first++;
  }
  ~Table() { made--; }
};

static int inner(int first) {
  static Table table(first);
  return table.entries[7] - table.entries[0];
}

static int outer(int seed) {
  static Table table(inner(seed));
  return table.entries[7];
}

template <class T> std::complex<T> formula(std::complex<T> z) {
  return std::exp(z) + std::sqrt(z) * std::log(z) - std::sin(z) / std::pow(z, z);
}
#pragma omp end declare target

int main() {
  int wrong = 0, count = 0;
#pragma omp target teams distribute parallel for num_teams(3) reduction(+ : wrong)
  for (int i = 0; i < 300; i++) wrong += i % 3 ? outer(i) != 14 : inner(i) != 7;
  std::complex<double> z(0.5, -1.25), wide;
  std::complex<float> narrow;
#pragma omp target map(to : z) map(from : wide, narrow) map(count, wrong)
  {
    const std::div_t parts = std::div(-7, made);
    wrong += outer(0) != 14 || parts.rem != -1;
    count = made, wide = formula(z), narrow = formula(std::complex<float>(z.real(), z.imag()));
  }
  EXPECT(wrong, 0);
  EXPECT(count, 2);
  EXPECT(std::abs(wide - formula(z)) < 1e-14, 1);
  EXPECT(std::abs(std::complex<double>(narrow) - formula(z)) < 1e-5, 1);
  return verdict();
}
