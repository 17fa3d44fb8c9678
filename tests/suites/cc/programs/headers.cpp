// The standard headers serve device code, with no vendor's headers or libraries.
#include <cassert>
#include <cmath>
#include <complex>
#include <cstdio>
#include <cstring>
#include <iostream>
#include <math.h>
#include <new>

int main(int argc, char **) {
  double found[3];
#pragma omp target map(from : found)
  {
    assert(argc == 1);
    double *angle = new double(0.5 * argc);
    alignas(16) double copies[2];
    std::memcpy(copies, angle, sizeof *angle * argc);
    delete angle;
    const std::complex<double> z(3 * argc, 4);
    found[0] = std::sin(copies[0]), found[1] = powf(2, 3 * argc), found[2] = std::norm(z * z);
    if (found[1] != 8) std::printf("%g is no cube of two\n", found[1]);
  }
  if (std::abs(found[0] - std::sin(0.5)) < 1e-15 && found[1] == 8 && std::abs(found[2] - 625) < 1e-9) std::cout << "ok\n";
}
