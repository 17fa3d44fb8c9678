! List-directed output, held against the host's.
module printing
contains
  subroutine show(zero, doubles, singles, n)
    !$omp declare target
    real :: zero
    integer :: n, k
    real(8) :: doubles(n)
    real :: singles(n)
    character(len=100) :: s
    integer(2) :: grid(2, 3)
    logical(1) :: truths(45)
    do k = 1, 100
      s(k:k) = achar(97 + mod(k, 26))
    end do
    print *, 1, -2_1, 300_2, -huge(1_8) - 1, .true., 'text', 'joined', 1.5, .false.
    print *
    write (*, *) ''
    write (6, *) '', 1, '', '', 2, trim(s(1:3) // '   '), '|'
    print *, 1 / zero, -1 / zero, zero / zero, zero, -zero, 0.1, 0.096, 0.05, 100., 94999., 949999., 999999., 1e6
    print *, 1d14, 1d15, 1d0 / 3, 1. / 3, huge(1.), tiny(1.), huge(1d0), tiny(1d0), 2.**24, 2d0**53, 1d23, 0.5**20
    print *, (1.5, -2.25), (1d10, 1d-10)
    print *, s
    print *, 1, s(1:76), 'abc', 2
    print *, s(1:78), '', 'x'
    print *, s(1:70), (1.5, 2.25), (1e10, 1e-10)
    grid(1, :) = [1_2, 2_2, 3_2]
    grid(2, :) = -grid(1, :)
    truths = .true.
    truths(2::3) = .false.
    print *, grid, grid(2, 3:1:-1), [1.5, 2.5], [(1d0, 2d0)], [s(1:2), s(3:4)], truths
    do k = 1, n
      print *, doubles(k), singles(k), real(k * 1237) / 77
    end do
  end subroutine
end module

program main
  use printing
  integer, parameter :: n = 6
  integer(8) :: state
  real(8) :: doubles(n)
  real :: singles(n)
  state = 88172645463325252_8
  do k = 1, n
    state = ieor(state, ishft(state, 13))
    state = ieor(state, ishft(state, -7))
    state = ieor(state, ishft(state, 17))
    doubles(k) = transfer(merge(1_8, state, k == 1), 1d0)
    singles(k) = transfer(merge(1_8, state, k == 1), 1.)
  end do
  do k = 1, 2
    !$omp target if(k == 2)
    call show(0., doubles, singles, n)
    !$omp end target
    print '(a)', '---'
  end do
end program
