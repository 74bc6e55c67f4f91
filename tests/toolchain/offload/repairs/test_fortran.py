"""What is repaired in Fortran, what is left serial, and what stops the build."""

import pytest

HEAD = """
module data
  implicit none
  type cell
    real :: mass, parts(3)
    real, pointer :: shared(:)
  end type
  real :: total
  real, allocatable :: field(:, :)
end module
"""
DECLARATIONS = """use data
integer :: n, m, i, j, k
real :: a(n, m), b(n, m), x(:), s, t, e(9), f(9)
real, target :: y(n)
real, pointer :: p(:), q(:)
type(cell) :: c(n)
logical :: all_positive
real :: third, cray(9)
real, target :: element
equivalence (e(2), f(1)), (e(3), third)
pointer (address, cray)
"""
NEST = "do j = 1, m\ndo i = 1, n\n{}\nend do\nend do"
LOOP = "do i = 1, n\n{}\nend do"


def routines(cases):
    return {
        name: f"subroutine f_{name}(n, m, a, b, x, y, p, q, c, s, element)\n{DECLARATIONS}{text}\nend"
        for name, (text, _) in cases.items()
    }


def kernels(text, clauses=""):
    return f"!$acc kernels {clauses}\n{text}\n!$acc end kernels"


MADE_PARALLEL = {
    "stencil": (kernels(NEST.format("a(i, j) = b(i - 1, j) + b(i, j + 1)")), "shown"),
    "largest": (kernels(NEST.format("s = max(s, abs(a(i, j)))")), "reduction(max:s)"),
    "counted": (kernels(LOOP.format("if (x(i) > 0) k = k + 1")) + "\ns = k", "reduction(+:k)"),
    "precision": (kernels(LOOP.format("s = s + dble(x(i))")), "reduction(+:s)"),
    "truth": (
        kernels(LOOP.format("all_positive = all_positive .and. x(i) > 0")),
        "(.and.:all_positive)",
    ),
    "members": (kernels(LOOP.format("c(i)%mass = c(i)%parts(1) + c(1)%parts(2)")), "shown"),
    "read_pointer": (kernels(LOOP.format("x(i) = p(n - i) + c(1)%shared(i)")), "shown"),
    "combined": (
        "!$ACC Kernels Loop &\n  !$acc& independent ! café\n"
        + LOOP.format("p(i) = q(i)")
        + "\n!$acc end kernels loop",
        "declared",
    ),
    "outer_index": (
        "!$acc kernels loop\ndo j = 1, m\n!$acc loop private(i, j, t)\n"
        + LOOP.format("t = j\na(i, j) = t")
        + "\nend do\n!$acc end kernels",
        "dropped private(j), which is read before it is set",
    ),
    "labelled": (
        kernels(
            "do 10 j = 1, m\ndo 10 i = 1, n\n10 a(i, j) = 0\ndo 20 i = 1, n\nx(i) = 0\n20 continue"
        ),
        "shown",
    ),
    "branches": (
        kernels(
            f"k = m + 1\nif (k > 2) then\n{LOOP.format('x(i) = k')}\nelse if (n > 2) then\n{LOOP.format('y(i) = k')}\nend if",
            "present(x)",
        ),
        "shown",
    ),
    "sweeps": (
        kernels("!$acc loop seq\n" + NEST.format("a(i, j) = a(i, j - 1)"), "copy(a)"),
        "shown",
    ),
    "between": (kernels(f"s = 0\n{LOOP.format('s = s + x(i)')}\nx(1) = s"), "reduction(+:s)"),
    "device": (
        kernels("!$acc loop device_type(nvidia) gang worker(8)\n" + LOOP.format("x(i) = 1")),
        "dropped device_type",
    ),
    "associated_limit": (
        "associate (u => x, last => n)\n"
        + kernels("do i = 1, last\nu(i) = 0\nend do")
        + "\nend associate",
        "shown",
    ),
    "on_the_host": (kernels(LOOP.format("x(i) = 0"), "self(n < 9)"), "as if(.not.(n < 9))"),
    "blocked": (
        "associate (u => field)\n" + kernels(NEST.format("a(i, j) = u(i, j)")) + "\nend associate",
        "shown",
    ),
}
LEFT_SERIAL = {
    "recurrence": (kernels(NEST.format("a(i, j) = a(i, j - 1)")), "the same element of a"),
    "pointers": (kernels(LOOP.format("p(i) = y(i)")), "p and y may overlap"),
    "equivalenced": (kernels("do i = 1, 8\ne(i) = f(i)\nend do"), "e and f may overlap"),
    "equivalenced_scalar": (kernels(LOOP.format("e(i) = third + 1")), "e and third may overlap"),
    "target_scalar": (kernels(LOOP.format("p(i) = element + 1")), "p and element may overlap"),
    "cray": (kernels(LOOP.format("cray(i) = x(i)")), "cray and x may overlap"),
    "associated": (
        "associate (u => x)\n" + kernels(LOOP.format("x(i) = u(i + 1)")) + "\nend associate",
        "may overlap",
    ),
    "module": (kernels(LOOP.format("total = x(i)\ny(i) = total")), "the last value of total"),
    "printed": (kernels(LOOP.format("t = x(i)\ny(i) = t")) + "\nprint *, t", "the last value of t"),
    "jumped": (
        "t = 0\n5 s = t\n" + kernels(LOOP.format("t = x(i)\ny(i) = t")) + "\nif (s < 1) goto 5",
        "last value of t",
    ),
    "contained": (
        kernels(LOOP.format("t = x(i)\ny(i) = t"))
        + "\ncall g\ncontains\nsubroutine g\ns = t\nend subroutine",
        "last value of t",
    ),
    "rounded": (kernels(LOOP.format("k = k + x(i)")), "k carries a value"),
    "named_exit": (
        kernels(
            "outer: do j = 1, m\ndo i = 1, n\nif (a(i, j) > 0) exit outer\nb(i, j) = 0\nend do\nend do outer"
        ),
        "may end early",
    ),
    "section": (kernels("do j = 1, m\na(:, j) = a(:, 1)\nend do"), "more than numbers"),
    "selected": (
        kernels(
            LOOP.format("select case (i)\ncase (1)\nx(i) = 1\ncase default\nx(1) = 2\nend select")
        ),
        "one GPU thread",
    ),
    "arrays": (kernels("where (a > 0)\na = s\nend where"), "array assignments"),
}
ROUTINE = "!$acc routine vector\n!$acc loop\n"
IN_ROUTINES = {
    "summed": (ROUTINE + LOOP.format("s = s + x(i)"), "added reduction(+:s)"),
    "argument": (ROUTINE + LOOP.format("t = i\ny(i) = t"), ""),
    "local_array": (
        f"real :: row(n)\n{ROUTINE}{LOOP.format('row(i) = i')}\ns = row(m)",
        "made this loop seq, since GCC would give each of its threads a copy of row",
    ),
}
REFUSED = {
    "associate": (
        f"associate (w => t)\n!$acc parallel loop\n{LOOP.format('x(i) = w')}\nend associate",
        "w is an associate name",
    ),
    "routine": (ROUTINE + LOOP.format("s = s + x(i)\ny(i) = s"), "s carries a value"),
    "prefix": (
        "!$acc parallel loop\n" + LOOP.format("s = s + x(i)\ny(i) = s"),
        "add reduction(+:s)",
    ),
    "last": ("!$acc parallel loop\n" + LOOP.format("t = x(i)") + "\nprint *, t", "its last value"),
}


@pytest.fixture(scope="module")
def said(compile_cases):
    return compile_cases("a.f90", HEAD, routines(MADE_PARALLEL | LEFT_SERIAL | IN_ROUTINES))


def test_independent_nests_are_made_parallel(said):
    missed = {
        case: said[case]
        for case, (_, text) in MADE_PARALLEL.items()
        if not said[case].is_parallel or text not in said[case]
    }
    assert not missed


def test_other_nests_stay_serial_and_say_why(said):
    missed = {
        case: said[case]
        for case, (_, why) in LEFT_SERIAL.items()
        if why not in said[case] or "loop parallel:" in said[case]
    }
    assert not missed


def test_the_loops_of_a_routine_are_repaired(said):
    assert {case: said[case] for case in IN_ROUTINES} == {
        case: text for case, (_, text) in IN_ROUTINES.items()
    }


def test_arguments_that_kernels_only_read_are_not_copied_back(said):
    assert "serial, to pass its arguments by value" in said["arrays"]


def test_what_would_be_wrong_stops_the_build(compile_cases):
    said = compile_cases("a.f90", HEAD, routines(REFUSED), status=2)
    assert {case: said[case] for case, (_, text) in REFUSED.items() if text not in said[case]} == {}


def test_fixed_form_with_includes_a_module_and_macros(project):
    long_name = "a_total_with_a_name_that_is_nearly_as_long_as_a_line"
    project.write(
        {
            "my src/sum.inc": f"C$ACC PARALLEL\nC$ACC+ LOOP\n      DO 10 I = 1, N\n         {long_name} =\n     &   {long_name} + I\n   10 CONTINUE\n",
            "my src/sizes.f90": "module sizes\ninteger, parameter :: n = 10\nend module\n",
            "my src/main.F": f"C caf\xe9\r\n      USE SIZES\r\n      {long_name} = START\r\n      INCLUDE 'sum.inc'\r\n      PRINT *, {long_name}\r\n      END\r\n".encode(
                "latin-1"
            ),
        }
    )
    project.sconstruct(
        "env.Program('app', ['my src/main.F', 'my src/sizes.f90'], CPPDEFINES=['START=1'], FORTRANFLAGS='-g')"
    )
    assert (
        f"my src/sum.inc:1: note: repair: added reduction(+:{long_name})" in project.scons().stderr
    )
    assert float(project.run(project / "app").stdout) == 56
    first = (project / "my src/main.o").read_bytes()
    project.scons("-c")
    project.scons()
    assert (project / "my src/main.o").read_bytes() == first
