! Assignment, held against the host's.
module assignment
  type point
    integer :: tag = 3
    real(8) :: x(2) = [1d0, 2d0]
  end type
  type shape
    integer(1) :: sides = 4
    type(point) :: corners(2)
    integer, pointer :: link(:) => null()
    character(len=3) :: name = 'abc'
  end type
  type bag
    integer, allocatable :: items(:)
  end type
  type crate
    type(bag) :: fixed(2)
    type(bag), allocatable :: more(:)
  end type
contains
  subroutine bump(v, n)
    !$omp declare target
    integer :: n, v(n)
    v = v + 100
  end subroutine

  subroutine bump_row(row)
    !$omp declare target
    integer :: row(:)
    call bump(row, size(row))
  end subroutine

  subroutine arrays(n)
    !$omp declare target
    integer :: n, k, q(8), m(3, 4), t(2, 2, 3)
    integer(1) :: small(5)
    real(8) :: r(6)
    complex :: z(3)
    logical :: l(4)
    character(len=4) :: words(3), word
    integer, allocatable :: grown(:), table(:, :)
    character(len=:), allocatable :: text
    q = 7
    q(2:n:3) = -1
    print *, q
    do k = 1, n
      q(k) = k
    end do
    q(1:n) = q(n:1:-1)
    q(2:n) = q(1:n - 1)
    q(1:n - 2:2) = q(3:n:2)
    q(5:4) = 0
    print *, q
    m = 0
    m(2, :) = q(1:4)
    m(:, 4) = m(2, 1:3)
    m(3:1:-1, 1:3:2) = m(:, 2:4:2)
    call bump_row(m(2, :))
    t = 1
    t(:, 2, :) = m(1:2, 2:4)
    t(2:1:-1, :, 3:1:-1) = t
    print *, m, t
    where (q > 5) q = q * 2
    forall (k=1:n) q(k) = q(n + 1 - k)
    q(m(1, 1:2) / 100 + [1, 2]) = q(3:4)
    print *, q
    small = 3_1
    small(4:5) = small(1:2) + 1_1
    r = 0.5d0
    r(::2) = r(2::2) * 3
    z = (1., 2.)
    z(2:3) = z(1:2) * z(2:3)
    l = q(1:4) > 6
    print *, small, r(1:2), z(3), l
    word = 'wxyz'
    words = 'ab'
    words(2) = word
    words(2:3) = words(1:2)
    word(2:4) = word(1:3)
    words(1) = 'too long'
    print *, words, word, word == 'wwxy  ', word < 'wx', word > 'wwxy!'
    grown = [1, 2, 3]
    grown = [grown(1:0), grown, n, (grown(1:k), k=1, 2)]
    print *, grown, [character(len=n - 5) :: word, 'a'], [word(1:n - 6), 'bc']
    grown = grown(2:4)
    table = m(1:2, :)
    table = 5
    text = 'one'
    text = text // ' two'
    text = text(3:6)
    print *, grown, shape_of(table, 1), shape_of(table, 2), table, text, len(text)
  end subroutine

  integer function shape_of(array, dimension)
    !$omp declare target
    integer :: array(:, :), dimension
    shape_of = 10 * size(array, dimension) + lbound(array, dimension)
  end function

  subroutine reset(shapes)
    !$omp declare target
    type(shape), intent(out) :: shapes(:)
  end subroutine

  subroutine derived(n)
    !$omp declare target
    integer :: n
    type(shape) :: one, some(n)
    type(bag) :: a, b, bags(n)
    type(crate) :: c, d
    print *, some(n)%sides, some(2)%corners(2)%tag, some(1)%corners(2)%x, some(n)%name, associated(some(2)%link)
    one%corners%tag = [8, 9]
    some = one
    some(1)%sides = 6
    some(2:n) = some(1:n - 1)
    call reset(some(1:n:2))
    print *, some%sides, some%corners(2)%tag
    a%items = [1, 2, 3]
    b = a
    a%items(1) = 10
    print *, allocated(bags(2)%items), a%items, b%items
    bags = a
    bags(1)%items = [4]
    bags(2:n) = bags(1:n - 1)
    bags(2)%items(1) = 5
    print *, bags(1)%items, bags(2)%items, bags(3)%items
    c%fixed(2) = b
    c%more = bags(2:3)
    d = c
    c%more(2)%items = 0
    c%fixed(2)%items = 0
    d = d
    print *, allocated(d%fixed(1)%items), d%fixed(2)%items, d%more(1)%items, d%more(2)%items, c%more(2)%items
  end subroutine
end module

program main
  use assignment
  integer :: cells(40), rows(3, 70), own(3), k, i
  do k = 1, 2
    !$omp target if(k == 2)
    call arrays(8)
    call derived(3)
    !$omp end target
    ! What the sequential code assigns, every thread must see.
    cells = 0
    !$omp target if(k == 2) map(from: rows) map(to: cells)
    block
      integer :: shared(3)
      shared = 5
      shared(2:3) = cells(1:2)
      !$omp parallel do private(own)
      do i = 1, 70
        own = shared + i
        own(3:1:-1) = own
        rows(:, i) = own
      end do
    end block
    !$omp end target
    print *, rows(:, 1), rows(:, 70), sum(rows)
    print '(a)', '---'
  end do
end program
