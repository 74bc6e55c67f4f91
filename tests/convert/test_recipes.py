"""Which commands a line of a recipe would run."""

import pytest

from scons_accel.convert.recipes import commands

pytestmark = pytest.mark.fast


def run(line):
    """Each command's words, after `?` if it may not run."""
    return ["?" * bool(c.condition) + " ".join(c.words) for c in commands(line, "/top")]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("if [ 1 = 1 ]; then cc a; else cc b; fi", ["cc a"]),
        ('if [ "" = 1 ]; then cc a; elif test 2 -gt 1; then cc b; else cc c; fi', ["cc b"]),
        ('if [ -n "" ]; then cc a; elif false; then cc b; else cc c; fi', ["false", "cc c"]),
        ("if ! [ a = b ]; then cc a; fi; cc b", ["cc a", "cc b"]),
        ("if [ -f a ]; then cc a; else cc b; fi; cc c", ["?cc a", "?cc b", "cc c"]),
        ("if grep -q x y; then cc a; fi", ["?cc a"]),
        ('[ "$(uname)" = Linux ] && cc a', ["?cc a"]),
        ('[ "$UNSET" = "" ] && cc a', ["?cc a"]),
        ("[ a = b ] && cc a || cc b", ["cc b"]),
        ("cc a || cc b", ["cc a", "?cc b"]),
        ("cc a || exit 1; cc b", ["cc a", "cc b"]),
        ("[ -f a ] && exit 0; cc b", ["?cc b"]),
        ("[ a = a ] && exit 0; cc b", []),
        ("case x in x) cc a;; esac", ["?cc a"]),
        ("for n in 1 2; do cc -DN=$n ${n}.c; done", ["cc -DN=1 1.c", "cc -DN=2 2.c"]),
        ("for n in `ls`; do cc $n; done", ["?cc"]),
        ('F="-O2 -g"; cc $F', ["cc -O2 -g"]),
        ("f=a.c; cc -o ${f%.c}.o $f", ["cc -o a.o a.c"]),
        ("F=1; [ -f a ] && F=2; cc -DF=$F", ["cc"]),
        ("cc 2>&1 >log a.c | tee out # cc b", ["cc a.c", "tee out"]),
        ("time ccache cc a", ["cc a"]),
        ("cc -gencode=code=[sm_90,compute_90] *.c", ["cc -gencode=code=[sm_90,compute_90] *.c"]),
        ("if then fi (", [""]),
    ],
)
def test_the_branch_that_runs_is_taken_and_a_doubtful_one_is_marked(line, expected):
    assert run(line) == expected


def test_cd_holds_to_the_end_of_its_shell():
    found = commands("(cd a && cc 1); cc 2; cd b; cc 3 | cd c; cc -I$PWD", "/top")
    assert [c.folder for c in found] == ["/top/a", "/top", "/top/b", "/top/b"]
    assert found[-1].words == ["cc", "-I/top/b"]


def test_what_only_a_run_could_tell_is_kept_apart(tmp_path):
    line = f"export A=1; B=2 cc -DW=`touch {tmp_path}/ran` $(absent-config) $OTHER >out"
    (command,) = commands(line, "/top")
    assert command.words == ["cc"]
    assert command.unknown == [f"-DW=`touch {tmp_path}/ran`", "$(absent-config)", "$OTHER"]
    assert (command.exported, command.outputs) == (["A=1", "B=2"], ["out"])
    assert not list(tmp_path.iterdir())
