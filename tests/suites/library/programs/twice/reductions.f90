! The array reductions, MOD and MODULO, held against the host's. Every real result is exact.
module reductions
contains
  subroutine integers(a, small, long, mask)
    !$omp declare target
    integer :: a(-1:, :, :)
    integer(1) :: small(:)
    integer(8) :: long(:)
    logical(2) :: mask(:, :, :)
    print *, sum(a), sum(a, mask), sum(a, mask(1, 1, 2)), sum(a(:, 2, ::2)), product(a(0, :, 1)), sum(small), product(long)
    print *, maxval(a), minval(a, mask), maxval(small), minval(long), maxval(a(:, 1:0, :)), minval(small(1:0)), maxval(long(1:0))
    print *, maxloc(a), minloc(a), maxloc(a, back=.true.), minloc(a, mask, kind=1), maxloc(a, a > 99), maxloc(small, 1), minloc(long)
    print *, sum(a, 1), sum(a, 2, mask), product(a(:, :, 1), 2)
    print *, maxval(a, 3), minval(a, 2, mask), maxloc(a, 3), minloc(a, 1, mask, kind=8, back=.true.), shape(sum(a(:, 1:0, :), 1))
    print *, any(mask), all(mask), count(mask), any(a > 99), all(a < 99), all(mask(:, 1:0, :)), count(a == 3)
    print *, any(mask, 1), all(mask, 2), count(mask, 3)
    print *, dot_product(a(:, 1, 1), a(:, 2, 2)), dot_product(small(1:2), long(1:2)), dot_product(mask(:, 1, 1), mask(:, 2, 1))
  end subroutine

  subroutine reals(r, d, z, w, i, zero)
    !$omp declare target
    real :: r(:, :), zero, odd(3)
    real(8) :: d(:)
    complex :: z(:, :)
    complex(8) :: w(:)
    integer :: i(:)
    print *, sum(r), product(r), maxval(r), minval(r, r > 0), maxloc(r), minloc(r), maxval(r(:, 1:0)), minval(d(1:0))
    print *, sum(d), product(d), sum(r, 2), maxval(r, 1), minloc(r, 2), minloc(d)
    print *, sum(z), product(z), sum(w), product(w), sum(z, 1), product(z, 2)
    print *, dot_product(d, d), dot_product(r(:, 1), i), dot_product(w, w(2:1:-1)), dot_product(z(:, 1), r(:, 2))
    odd = zero / zero
    print *, maxval(odd), maxloc(odd), minloc(odd, back=.true.)
    odd(2) = 1
    print *, maxval(odd), minloc(odd), sum([1 / zero, 1 + zero])
    print *, mod(d(1), d(2)), mod(-d(2), d(1)), modulo(-d(2), d(1)), modulo(d(2), -d(1)), modulo(-2 * d(1), d(1))
    print *, mod(r(2, 2), 0.75), modulo(r(1, 2), 0.75), modulo(zero, -1.), modulo(1., 1 / zero), mod(1e30 + zero, 7.)
    print *, mod(i(1), i(2)), modulo(i(1), i(2))
  end subroutine
end module

program main
  use reductions
  integer :: a(2, 3, 4), k
  logical(2) :: mask(2, 3, 4)
  real :: r(2, 2)
  complex :: z(2, 2)
  a = reshape([(mod(k * 7, 11) - 4, k=1, 24)], shape(a))
  mask = mod(a, 3) /= 0
  r = reshape([1.5, 4., -2., 4.], [2, 2])
  z = cmplx(r, 1 - r)
  do k = 1, 2
    !$omp target if(k == 2)
    call integers(a, [3_1, -9_1, 100_1], [5000000000_8, -3_8], mask)
    call reals(r, [2.5d0, 8d0, -0.25d0], z, [(1d0, 2d0), (3d0, -5d0)], [-7, 3], 0.)
    !$omp end target
    print '(a)', '---'
  end do
end program
