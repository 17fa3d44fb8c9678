program guarded
  implicit none
  integer :: parts, share
  parts = 4
  !$omp target map(to: parts) map(from: share)
  if (parts == 0) stop 'no parts'
  share = 100 / parts
  !$omp end target
  if (share /= 25) stop 1
  print '(a)', 'ok'
end program
