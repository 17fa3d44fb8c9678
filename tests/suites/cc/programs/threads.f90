! The constructs for which flang calls a GPU's runtime on any device.
program threads
  use omp_lib
  implicit none
  integer, parameter :: n = 1001
  integer :: i, total, most, a(n), b(n)
  integer(8) :: k, wide
  logical :: is_host

  total = 0
  !$omp target teams distribute parallel do reduction(+: total) map(from: a)
  do i = 1, n
    a(i) = i
    total = total + i
  end do
  if (total /= n * (n + 1) / 2 .or. any(a /= [(i, i = 1, n)])) stop 1

  wide = 0
  !$omp target teams distribute reduction(+: wide)
  do k = 1, n
    wide = wide + k
  end do
  if (wide /= total) stop 2

  total = 0
  !$omp target map(from: b, most, is_host) map(tofrom: a, total)
  is_host = omp_is_initial_device()
  !$omp parallel num_threads(3)
  !$omp do
  do k = 1, n
    a(k) = 2 * k
  end do
  !$omp do reduction(+: total)
  do i = 1, n
    b(i) = a(n + 1 - i)
    total = total + 1
  end do
  if (omp_get_thread_num() == 0) most = omp_get_num_threads()
  !$omp end parallel
  !$omp end target
  if (is_host .or. most /= 3 .or. total /= n .or. any(b /= [(2 * i, i = n, 1, -1)])) stop 3

  !$omp target teams num_teams(1) thread_limit(2) map(from: most)
  !$omp parallel num_threads(5)
  if (omp_get_thread_num() == 0) most = omp_get_num_threads()
  !$omp end parallel
  !$omp end target teams
  if (most > 2) stop 4
  print '(a)', 'ok'
end program
