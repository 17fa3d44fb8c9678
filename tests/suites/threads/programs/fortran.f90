! The calls that flang makes on the host. It uses nothing of flang's own runtime.
subroutine check(holds, number)
  logical, value :: holds
  integer, value :: number
  interface
    subroutine leave(status) bind(c, name='exit')
      integer, value :: status
    end subroutine
  end interface
  if (.not. holds) call leave(number)
end subroutine

integer function main() bind(c)
  use omp_lib
  use iso_c_binding
  implicit none
  interface
    subroutine check(holds, number)
      logical, value :: holds
      integer, value :: number
    end subroutine
    subroutine puts(text) bind(c)
      character :: text(*)
    end subroutine
  end interface
  integer, save :: own
  !$omp threadprivate(own)
  integer :: i, total, turn, copied, cells(100), n
  integer(omp_nest_lock_kind) :: lock

  total = 0; turn = 0; own = 7; n = 100
  call omp_init_nest_lock(lock)
  !$omp parallel copyin(own) private(copied)
  own = own + omp_get_thread_num()
  !$omp do reduction(+:total)
  do i = n, 1, -3
    total = total + i
  end do
  !$omp do schedule(static, 7)
  do i = 1, n
    cells(i) = 1
  end do
  !$omp do schedule(guided) ordered
  do i = 1, n
    !$omp ordered
    turn = turn + 1
    cells(i) = cells(i) + turn
    !$omp end ordered
  end do
  !$omp single
  copied = 5
  !$omp task depend(out: turn)
  turn = turn * 2
  !$omp end task
  !$omp task depend(inout: turn)
  turn = turn + 1
  !$omp end task
  !$omp end single copyprivate(copied)
  call check(copied == 5 .and. own == 7 + omp_get_thread_num(), 1)
  !$omp sections
  call omp_set_nest_lock(lock)
  total = total + 1000
  call omp_unset_nest_lock(lock)
  !$omp section
  !$omp critical
  turn = turn + 1000
  !$omp end critical
  !$omp end sections
  !$omp end parallel
  call check(total == 2717 .and. turn == 1201, 2)

  !$omp parallel if(n < 0) num_threads(3)
  call check(omp_get_num_threads() == 1 .and. omp_get_level() == 1, 3)
  !$omp end parallel

  total = 0
  !$omp teams distribute parallel do num_teams(3) reduction(+:total)
  do i = 1, n
    total = total + merge(1, 0, cells(i) == i + 1)
  end do
  !$omp teams distribute num_teams(3) reduction(+:total)
  do i = 1, n
    total = total + i
  end do
  call check(total == 5150, 4)
  call puts('ok' // c_null_char)
  main = 0
end function
