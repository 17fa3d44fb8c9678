! Each way in which a kernel stops, by the length of the argument.
module stopping
  type resource
    integer :: handle = 0
  contains
    final :: release
  end type
contains
  subroutine release(this)
    !$omp declare target
    type(resource) :: this
    this%handle = 0
  end subroutine

  subroutine finalised()
    !$omp declare target
    type(resource) :: local
    local%handle = 1
  end subroutine

  subroutine fail(how, a)
    !$omp declare target
    integer :: how, a(:)
    print *, 'device'
    select case (how)
    case (1); stop
    case (2); stop 3
    case (3); stop 'no parts'
    case (4); error stop 'broken'
    case (5); error stop how
    case (6); a(1) = mod(1., real(a(2)))
    case (7); a(1:2) = a(1:how - 4)
    case (8); call finalised()
    case (9); write (how, *) 1
    end select
  end subroutine
end module

program main
  use stopping
  integer :: how, a(4)
  call get_command_argument(1, length=how)
  a = 0
  print *, 'host'
  !$omp target
  call fail(how, a)
  !$omp end target
  print *, 'not reached'
end program
