! A `link` variable is on the device only while it is mapped.
module tables
  implicit none
  integer :: table(4) = [1, 2, 3, 4], weight = 5
  !$omp declare target link(table, weight)
contains
  integer function weighted(i)
    integer, value :: i
    !$omp declare target
    weighted = table(i) * weight
  end function
end module

program link
  use tables
  implicit none
  integer :: first, second
  integer, save :: own(2)
  !$omp declare target link(own)
  table(4) = 40
  !$omp target map(tofrom: table) map(to: weight) map(from: first)
  first = weighted(4)
  table(1) = 10
  !$omp end target
  weight = 2
  !$omp target data map(to: table, weight)
  table(1) = -1
  !$omp target map(from: second)
  second = weighted(1)
  !$omp end target
  !$omp end target data
  if (first /= 200) stop 1
  if (second /= 20) stop 2
  own = [3, 4]
  !$omp target map(to: own) map(from: first)
  first = own(2) + last_own()
  !$omp end target
  if (first /= 8) stop 3
  print '(a)', 'ok'
contains
  integer function last_own()
    !$omp declare target
    last_own = own(2)
  end function
end program
