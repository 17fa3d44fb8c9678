! Fortran's complex intrinsics agree with the host's. For NVIDIA, flang itself cannot call them.
module numbers
  implicit none
  integer, parameter :: calls = 19
contains
  subroutine in_double(z, n, r)
    !$omp declare target
    complex(8) :: z, r(calls)
    integer :: n
    r(1) = exp(z); r(2) = log(z); r(3) = sqrt(z); r(4) = abs(z); r(5) = z**n; r(6) = z**z; r(7) = (z + 1) / z
    r(8) = sin(z); r(9) = cos(z); r(10) = tan(z); r(11) = sinh(z); r(12) = cosh(z); r(13) = tanh(z)
    r(14) = asin(z); r(15) = acos(z); r(16) = atan(z); r(17) = asinh(z); r(18) = acosh(z); r(19) = atanh(z)
  end subroutine

  subroutine in_single(z, n, r)
    !$omp declare target
    complex(4) :: z, r(calls)
    integer :: n
    r(1) = exp(z); r(2) = log(z); r(3) = sqrt(z); r(4) = abs(z); r(5) = z**n; r(6) = z**z; r(7) = (z + 1) / z
    r(8) = sin(z); r(9) = cos(z); r(10) = tan(z); r(11) = sinh(z); r(12) = cosh(z); r(13) = tanh(z)
    r(14) = asin(z); r(15) = acos(z); r(16) = atan(z); r(17) = asinh(z); r(18) = acosh(z); r(19) = atanh(z)
  end subroutine
end module

program complex_intrinsics
  use numbers
  implicit none
  complex(8) :: z, wide(calls), wanted(calls)
  complex(4) :: w, narrow(calls)
  integer :: n
  z = (0.5d0, -1.25d0)
  w = z
  n = -3
  !$omp target map(to: z, w, n) map(from: wide, narrow)
  call in_double(z, n, wide)
  call in_single(w, n, narrow)
  !$omp end target
  call in_double(z, n, wanted)
  if (.not. all(abs(wide / wanted - 1) < 2d-15)) stop 1
  if (.not. all(abs(narrow / wanted - 1) < 1d-6)) stop 2
  print '(a)', 'ok'
end program
