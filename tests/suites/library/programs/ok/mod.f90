program clock
  implicit none
  real(8) :: hours, day, left
  hours = 53.5d0; day = 24d0
  !$omp target map(to: hours, day) map(from: left)
  left = mod(hours, day)
  !$omp end target
  if (left /= 5.5d0) stop 1
  print '(a)', 'ok'
end program
