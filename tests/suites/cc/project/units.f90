module units
  implicit none
contains
  integer function millimetres(metres)
    integer, value :: metres
    !$omp declare target
    millimetres = 1000 * metres
  end function
end module
