! A lock that one iteration of a loop takes, a later one may release.
program fortran_locks
  use omp_lib
  implicit none
  integer(omp_lock_kind) :: lock
  integer(omp_nest_lock_kind) :: nest
  integer :: i, count, depths

  count = 0
  depths = 0
  !$omp target map(tofrom: count, depths) map(alloc: lock, nest)
  call omp_init_lock(lock)
  call omp_init_nest_lock(nest)
  !$omp parallel do num_threads(8)
  do i = 0, 31
    if (mod(i / omp_get_num_threads(), 2) == 0) then
      call omp_set_lock(lock)
    else
      count = count + 1
      call omp_unset_lock(lock)
    end if
    call omp_set_nest_lock(nest)
    depths = depths + omp_test_nest_lock(nest)
    call omp_unset_nest_lock(nest)
    call omp_unset_nest_lock(nest)
  end do
  !$omp end target
  if (count /= 16 .or. depths /= 64) stop 1
  print '(a)', 'ok'
end program
