! Fortran's numeric intrinsics agree with the host's, and atomic updates of complex numbers are whole.
module numbers
  implicit none
  integer, parameter :: calls = 24
contains
  subroutine in_double(x, n, r)
    !$omp declare target
    real(8), value :: x
    integer, value :: n
    real(8) :: r(calls)
    r(1) = x**n; r(2) = x**3; r(3) = x**(-n); r(4) = x**x
    r(5) = erfc(x); r(6) = erfc_scaled(x); r(7) = gamma(x); r(8) = log_gamma(x)
    r(9) = bessel_j0(x); r(10) = bessel_j1(x); r(11) = bessel_jn(n, x)
    r(12) = bessel_y0(x); r(13) = bessel_y1(x); r(14) = bessel_yn(n, x)
    r(15) = acosh(x); r(16) = asinh(x); r(17) = atanh(1 / x)
    r(18) = exponent(x); r(19) = fraction(x); r(20) = spacing(x); r(21) = rrspacing(x)
    r(22) = scale(x, n); r(23) = set_exponent(x, n); r(24) = spacing(x - x) + exponent(x - x)
  end subroutine

  subroutine in_single(x, n, r)
    !$omp declare target
    real(4), value :: x
    integer, value :: n
    real(8) :: r(calls)
    r(1) = x**n; r(2) = x**4; r(3) = x**(-n); r(4) = x**x
    r(5) = erfc(x); r(6) = erfc_scaled(x); r(7) = gamma(x); r(8) = log_gamma(x)
    r(9) = bessel_j0(x); r(10) = bessel_j1(x); r(11) = bessel_jn(n, x)
    r(12) = bessel_y0(x); r(13) = bessel_y1(x); r(14) = bessel_yn(n, x)
    r(15) = acosh(x); r(16) = asinh(x); r(17) = atanh(1 / x)
    r(18) = exponent(x); r(19) = fraction(x); r(20) = spacing(x); r(21) = rrspacing(x)
    r(22) = scale(x, n); r(23) = set_exponent(x, n); r(24) = spacing(x - x) + exponent(x - x)
  end subroutine
end module

program intrinsics
  use numbers
  implicit none
  real(8) :: x, got(calls, 2), wanted(calls, 2)
  complex(8) :: wide
  complex(4) :: narrow
  integer :: i, n
  x = 1.5d0
  n = 3
  !$omp target map(from: got)
  call in_double(x, n, got(:, 1))
  call in_single(real(x), n, got(:, 2))
  !$omp end target
  call in_double(x, n, wanted(:, 1))
  call in_single(real(x), n, wanted(:, 2))
  if (.not. all(abs(got(:, 1) / wanted(:, 1) - 1) < 2d-15)) stop 1
  if (.not. all(abs(got(:, 2) / wanted(:, 2) - 1) < 1d-6)) stop 2

  wide = 0
  narrow = 0
  !$omp target teams distribute parallel do map(wide, narrow)
  do i = 1, 100
    !$omp atomic
    wide = wide + cmplx(1, i, 8)
    !$omp atomic
    narrow = narrow + cmplx(i, -1, 4)
  end do
  if (wide /= (100, 5050) .or. narrow /= (5050, -100)) stop 3
  print '(a)', 'ok'
end program
