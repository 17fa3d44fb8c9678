; What differs on AMD's GPUs.

; The real-time counter runs at 100 MHz.
define double @omp_get_wtick() {
  ret double 1.0e-8
}
