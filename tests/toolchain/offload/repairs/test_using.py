"""The repairs as a user meets them: the patch, the switch, diagnostics and the command's flags."""

import sys

import pytest

from support import need

SUM = """\
#include <stdio.h>
#define SIZE 100
#define ACC(words) _Pragma(#words)
double sum(int n, const double *x, double *restrict y, double *z) {
  double s = 0;
  #pragma acc parallel loop copyin(x[0:SIZE]) \\
      async(1) /* caf\xe9 */
  for (int i = 0; i < n; i++) s += x[i];
  #pragma acc wait
  #pragma acc kernels
  {
    for (int i = 0; i < n; i++) y[i] = x[i];
    for (int i = 0; i < n; i++) y[i] += s;
  }
  return s;
}
int main(void) {
  double x[SIZE] = {1, 2}, y[SIZE];
  double s = sum(SIZE, x, y, 0);
  printf("%g %g\\n", s, y[1]);
}"""
SCALE = """\
program scale
  real :: a(100), s = 0
  a = 1
  !$acc kernels copy(A) ! Both loops
  do i = 1, 100
    a(i) = 2 * a(i)
  end do
  a(1) = 0
  !$acc loop
  do i = 1, 100
    s = s + a(i)
  end do
  !$acc end loop
  !$ACC END KERNELS
  print '(i0)', int(s)
end"""


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_the_patch_makes_the_repairs_needless(project, ending):
    texts = {"my src/sum.c": SUM, "scale.f90": SCALE}
    project.write({k: v.replace("\n", ending).encode("latin-1") for k, v in texts.items()})
    project.sconstruct("env.Program('sum', 'my src/sum.c'); env.Program('scale.f90')")
    project.scons()
    assert "patch -p1 <fix.diff" in project.scons("acc_patch=fix.diff").stderr
    assert (project / "scale.f90").read_text() == SCALE
    assert "up to date" in project.scons().stdout
    project.run("git", "apply", "fix.diff")
    patched = (project / "my src/sum.c").read_bytes().decode("latin-1")
    assert "/* caf\xe9 */" in patched and "copyin(x[0:SIZE]) async(1) reduction(+:s)" in patched
    assert patched.count("\n") == patched.count(ending)
    assert "!$acc data copy(A)" in (project / "scale.f90").read_text()
    said = project.scons("acc_repair=off").stderr
    assert said.count("loop is parallel") == 5 and "warning" not in said
    assert [project.run(project / name).stdout for name in ("sum", "scale")] == ["3 5\n", "198\n"]
    assert "fix.diff is empty" in project.scons("acc_patch=fix.diff").stderr


def test_what_a_patch_cannot_hold_is_listed(project):
    loop = "for (int i = 0; i < n; i++) y[i] = x[i];"
    project.write(
        {
            "a.c": "#define ACC(words) _Pragma(#words)\nvoid f(int n, int *x, int *y) {\n"
            f"ACC(acc parallel loop)\n{loop}\n#pragma acc kernels\n{loop}\n}}\n"
        }
    )
    project.sconstruct("env.Object('a.c')")
    said = project.scons("acc_patch=fix.diff").stderr
    assert "a.c:3 is not in fix.diff, since its directive is from a macro" in said
    assert "a.c:5 is not in fix.diff, since it needs a run-time test for overlap" in said
    for name in "a.c", "missing/fix.diff", "":
        assert "scons acc_patch=repairs.diff" in project.scons(f"acc_patch={name}", status=2).stderr
    assert (project / "a.c").read_text().startswith("#define")


def test_with_repairs_off_a_wrong_result_is_refused_and_the_rest_is_warned_of(project):
    project.write({"a.c": SUM.encode("latin-1")})
    project.sconstruct("env.Object('a.c')")
    project.scons()
    said = project.scons("acc_repair=off", status=2).stderr
    assert "a.c:6: error:" in said and "would have added reduction(+:s)" in said
    project.write({"a.c": SUM.replace("async(1)", "reduction(+:s) tile(32)").encode("latin-1")})
    assert (
        "would have read tile(32) as collapse(1)"
        in project.scons("acc_repair=off", status=2).stderr
    )
    project.write({"a.c": SUM.replace("async(1)", "reduction(+:s)").encode("latin-1")})
    project.sconstruct("env.Object('a.c', ACC_REPAIR=False)")
    said = project.scons().stderr
    assert "a.c:12: warning: ACC_REPAIR is off. A repair would have added copyin(x[0:n])" in said
    assert b"cuPointerGetAttribute" not in (project / "a.o").read_bytes()
    assert "scons acc_repair=on" in project.scons("acc_repair=maybe", status=2).stderr


def test_diagnostics_and_debug_information_have_the_users_lines(project):
    text = SUM.replace("  return s;", "  int unused;\n#warning mind this\n  return s;")
    fortran = SCALE.replace("  print", "  k = 1.5\n  print")
    project.write({"src/a.c": text.encode("latin-1"), "src/b.f90": fortran})
    project.sconstruct("""
        env.Object('src/a.c', CCFLAGS='-g -Wall -Wextra -MMD')
        env.Object('src/b.f90', F90FLAGS='-g -Wall')
    """)
    said = project.scons().stderr
    assert "src/a.c:15:7: warning: unused variable" in said
    assert said.count("warning: #warning mind this") == 1
    assert "src/b.f90:15:6:" in said and "scons-accel>" not in said
    assert (project / "src/a.d").read_text().startswith("src/a.o: src/a.c")
    for name, line in ("a.c", 13), ("b.f90", 11):
        target = f"src/{name[0]}.o"
        rows = project.run(need("objdump"), "--dwarf=decodedline", target).stdout.splitlines()
        assert [name, str(line)] in [row.split()[:2] for row in rows]
        assert f".{name[0]}.o.".encode() not in (project / target).read_bytes().replace(
            b".o.loops", b""
        )


def test_werror_passes_what_it_passes_without_repairs(project):
    text = """
        #define IS_SET(p) ((p) != 0)
        int table[9];
        int f(int n, int *y) {
          switch (n) { case 1: n++; /* fall through */ default: n += IS_SET(table); }
        #pragma acc parallel loop
          for (int i = 0; i < n; i++) y[i] = 0;
          return n;
        }
    """
    project.write({"a.c": text})
    project.sconstruct("env.Object('a.c', CCFLAGS='-std=c99 -Wall -Wextra -pedantic -Werror')")
    assert "added copy(y[0:n])" in project.scons().stderr
    project.write({"a.c": text.replace("return n;", "int unused; return n;")})
    assert "unused variable" in project.scons(status=2).stderr


@pytest.mark.parametrize(
    ("name", "text", "error"),
    [
        (
            "a.c",
            "void f(int *y) {\n#pragma acc kernels copy(y[0:\nfor (int i = 0; i < 9; i++) y[i] = 0; }",
            "a.c:2:",
        ),
        (
            "a.c",
            "void f(int *y) {\n#pragma acc kernels\nfor (int i = 0; i < n; i++) y[i] = = 0; }",
            "a.c:3:",
        ),
        ("a.c", '#include "missing.h"\nvoid f(void) {\n#pragma acc wait\n}', "missing.h"),
        ("a.cpp", "void f() {\n#pragma acc parallel loop\n}", "a.cpp:3:"),
        ("a.f90", "!$acc kernels\ndo i = 1, 9\nx(i) = \nend do\nend", "a.f90:3:"),
        ("a.f90", "!$acc parallel loop &\nend", "a.f90:"),
    ],
)
def test_a_faulty_file_gets_the_compilers_own_error(project, name, text, error):
    project.write({name: text + "\n"})
    project.sconstruct(f"env.Object('{name}')")
    assert error in project.scons(status=2).stderr
    assert sorted(path.name for path in project.path.glob(".a.*")) == []


def test_two_builds_at_once_leave_the_object_of_one(project):
    project.write({"a.c": SUM.encode("latin-1")})
    project.sconstruct("env.Object('a.c')")
    project.scons()
    alone = (project / "a.o").read_bytes()
    scons = f"{sys.executable} -m SCons -Q"
    for delay in "0", "0.03", "0.08":
        project.run("sh", "-c", f"rm a.o; {scons} & sleep {delay}; {scons}; wait", status=None)
        project.scons()
        assert (project / "a.o").read_bytes() == alone


def test_the_copy_of_a_killed_build_is_removed_by_the_next(project):
    project.write({"a.c": SUM.encode("latin-1")})
    project.sconstruct("""
        import os
        env.Object('a.c', CCCOM=env['CCCOM'] + ARGUMENTS.get('then', '').format(os.getpid()))
    """)
    project.scons("then= && kill -9 {}", status=-9)
    assert list(project.path.glob(".a.o.*/a.c"))
    project.scons()
    assert not list(project.path.glob(".a.*"))


def test_the_patch_is_for_the_source_and_not_for_its_copy_in_a_variant_folder(project):
    project.write({"src/a.c": SUM.encode("latin-1")})
    project.sconstruct(
        "VariantDir('one', 'src'); VariantDir('two', 'src'); env.Object(['one/a.c', 'two/a.c'])"
    )
    project.scons("acc_patch=fix.diff")
    assert (project / "fix.diff").read_bytes().count(b"--- a/") == 1
    assert (project / "fix.diff").read_bytes().startswith(b"--- a/src/a.c")


def test_a_long_sum_is_repaired_and_a_deep_file_is_compiled_as_it_is(project):
    terms = " + ".join(f"x[i + {k}]" for k in range(1500))
    branches = " else ".join(f"if (n == {k}) s = {k};" for k in range(400))
    text = "int f(int n, int *x) {{ int s = 0; {}\n#pragma acc parallel loop\nfor (int i = 0; i < n; i++) s += {};\nreturn s; }}\n"
    project.write({"long.c": text.format("", terms), "deep.c": text.format(branches, "i")})
    project.sconstruct("env.Object(['long.c', 'deep.c'])")
    said = project.scons().stderr
    assert "long.c:2: note: repair: added copyin(x[0:n+1499])" in said
    assert "deep.c:1: warning: this file is nested too deeply" in said
