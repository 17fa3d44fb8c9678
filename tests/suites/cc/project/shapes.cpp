#include <vector>

extern "C" double total_area(int count) {
  std::vector<double> sides(count, 1.5);
  double *side = sides.data(), total = 0;
#pragma omp target parallel for map(to : side[:count]) reduction(+ : total)
  for (int i = 0; i < count; i++) total += side[i] * side[i];
  return total;
}
