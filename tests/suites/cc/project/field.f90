subroutine fill_field(count, field) bind(c)
  use units
  implicit none
  integer, value :: count
  integer :: field(count), i
  !$omp target teams distribute parallel do map(from: field)
  do i = 1, count
    field(i) = millimetres(i)
  end do
  ! This needs Fortran's runtime.
  print '(a)', 'filled'
  flush(6)
end subroutine
