program fill
  implicit none
  integer :: cells(40)
  cells = -1
  !$omp target map(tofrom: cells)
  cells = 7
  !$omp end target
  if (any(cells /= 7)) stop 1
  print '(a)', 'ok'
end program
