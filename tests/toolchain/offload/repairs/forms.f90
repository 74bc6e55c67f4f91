! Repaired forms that only a run can judge. The program prints the same with and without OpenACC.
module forms
  implicit none
contains
  subroutine argument(a, total)
    real(8) :: a(:, :), total
    integer :: i, j
    !$acc kernels
    do j = 1, size(a, 2)
      do i = 1, size(a, 1)
        total = total + a(i, j)
      end do
    end do
    !$acc end kernels
  end subroutine

  function largest(a, n, m)
    integer :: n, m, i, j
    real(8) :: a(n, m), largest
    largest = 0
    !$acc parallel loop
    do j = 1, m
      !$acc loop
      do i = 1, n
        largest = max(largest, a(i, j) + i)
      end do
    end do
  end function

  function column_sum(column, n) result(total)
    !$acc routine vector
    integer :: n, i
    real(8) :: column(n), total
    total = 0
    !$acc loop vector
    do i = 1, n
      total = total + column(i)
    end do
  end function

  subroutine add_column(column, n, total)
    !$acc routine vector
    integer :: n, i
    real(8) :: column(n), total
    !$acc loop
    do i = 1, n
      total = total + column(i)
    end do
  end subroutine

  subroutine constant(a, value)
    real(8) :: a(:, :), value
    !$acc kernels
    a(:, 2) = value * a(:, 1)
    !$acc end kernels
  end subroutine

  subroutine branches(a, n, m, way)
    integer :: n, m, way, i, j, twice
    real(8) :: a(n, m), t
    !$acc kernels copy(a)
    twice = 2 * way
    if (twice == 2) then
      !$acc loop independent
      do j = 1, m
        t = 0
        !$acc loop
        do i = 2, n
          t = t + a(i, j)
        end do
        a(1, j) = t
      end do
    else
      do i = 1, n
        a(i, 1) = twice
      end do
    end if
    !$acc end kernels
  end subroutine
end module

program main
  use forms
  character(20) :: form
  real(8) :: a(333, 77), result = 5, sums(77) = 1
  complex(8) :: z = (1, 1)
  logical :: any = .false.
  a = reshape([(mod(i, 13), i = 1, size(a))], shape(a))
  call get_command_argument(1, form)
  select case (form)
  case ('argument')
    call argument(a, result)
  case ('result')
    result = largest(a, 333, 77)
  case ('constant')
    call constant(a, 3d0)
  case ('branches')
    call branches(a, 333, 77, 1)
    call branches(a, 333, 77, 2)
  case ('routine')
    !$acc parallel loop gang
    do j = 1, 77
      sums(j) = column_sum(a(:, j), 333)
    end do
    result = sum(sums)
  case ('routine_argument')
    !$acc parallel loop gang
    do j = 1, 77
      call add_column(a(:, j), 333, sums(j))
    end do
    result = sum(sums)
  case ('complex')
    !$acc kernels
    do i = 1, 333
      z = z + cmplx(a(i, 1), a(i, 2), 8)
      any = any .or. a(i, 3) > 11
    end do
    !$acc end kernels
    result = real(z) + 2 * aimag(z) + merge(1, 0, any)
  case default
    stop 1
  end select
  print '(2f16.1)', result, sum(a)
end program
