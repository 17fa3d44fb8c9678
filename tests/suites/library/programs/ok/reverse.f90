program slide
  implicit none
  integer :: q(50), n, k
  n = 50
  q = [(k, k = 1, 50)]
  !$omp target map(tofrom: q)
  q(1:n) = q(n:1:-1)
  !$omp end target
  if (any(q /= [(51 - k, k = 1, 50)])) stop 1
  print '(a)', 'ok'
end program
