"""What is repaired in C and C++, what is left serial, and what stops the build."""

import pytest

HEAD = """
#include <math.h>
#include <stdio.h>
#define AT(i, j, m) (((i) * (m)) + (j))
#define ACC(words) _Pragma(#words)
typedef double real;
typedef real *reals;
struct point { double x, y, *more; };
union both { int i[8]; float f[8]; };
double grid[64][64], table[64], total;
int index_of[64];
#pragma acc routine seq
void touch(double *p);
"""
ARGUMENTS = "int n, int m, const real *__restrict x, real *__restrict y, reals p, reals q"
I_LOOP = "for (int i = 0; i < n; i++)"
NEST = f"{I_LOOP} for (int j = 0; j < m; j++)"


def functions(cases):
    return {
        name: f"double f_{name}({ARGUMENTS}) {{ double s = 0, t = 0; int k = 0;\n{text}\n}}"
        for name, (text, *_) in cases.items()
    }


def kernels(text, clauses="", result="0"):
    return f"#pragma acc kernels {clauses}\n{text}\nreturn {result};"


def parallel(text, clauses="", result="0"):
    return f"#pragma acc parallel loop {clauses}\n{text}\nreturn {result};"


MADE_PARALLEL = {
    "rows": (kernels(f"{NEST} y[AT(i, j, m)] = x[j];"), "copyin(x[0:m]) copy(y[0:m*n])"),
    "planes": (
        kernels(f"{NEST} for (int l = 0; l < n; l++) y[(i * m + j) * n + l] = 1;"),
        "y[0:m*n*n]",
    ),
    "stencil": (
        kernels("for (int i = 1; i < n - 1; i++) y[i] = x[i - 1] + x[i + 1];"),
        "x[0:n]) copy(y[1:n-2]",
    ),
    "even": (kernels(f"{I_LOOP} y[2 * i] = y[2 * i + 1];"), "copy(y[0:2*n])"),
    "down": (kernels("for (k = n - 1; k >= 0; --k) y[k] = 1;"), "copy(y[0:n])"),
    "named": (kernels(f"{NEST} grid[i][j] = table[j];"), "shown to be independent"),
    "aliases": (kernels(f"{I_LOOP} p[i] = q[i];"), "if its arrays do not overlap"),
    "substituted": (kernels(f"{NEST} {{ int at = i * m + j; y[at] = sqrt(x[at]); }}"), "x[0:m*n]"),
    "branches": (kernels(f"{I_LOOP} if (x[i] > 0) y[i] = 1; else y[i] = 2;"), "copy(y[0:n])"),
    "gathered": (kernels(f"{I_LOOP} y[i] = x[index_of[i]];"), "no data clause covers x"),
    "summed": (kernels(f"{I_LOOP} s += x[i];", result="s"), "added reduction(+:s)"),
    "largest": (kernels(f"{I_LOOP} if (s < x[i]) s = x[i];", result="s"), "added reduction(max:s)"),
    "flag": (kernels(f"{I_LOOP} if (x[i] < 0) k = 1;", result="k"), "added copy(k)"),
    "temporary": (kernels(f"{I_LOOP} {{ t = x[i]; y[i] = t * t; }}"), "copy(y[0:n])"),
    "declared": (
        kernels(f"#pragma acc loop independent gang(4) vector(64)\n{I_LOOP} touch(table + i);"),
        "declared",
    ),
    "several": (
        kernels(
            f"{{ s = 1; {I_LOOP} s *= x[i]; table[0] = s; {I_LOOP} y[i] = s; }}", "copyin(x[:n])"
        ),
        "(*:s)",
    ),
    "branch": (
        kernels(f"if (m > 1) {{ {I_LOOP} y[i] = 1; }} else {I_LOOP} y[i] = 2;"),
        "copy(y[0:n])",
    ),
    "sweeps": (
        kernels(f"for (k = 1; k < m; k++) {I_LOOP} grid[k][i] += grid[k - 1][i];", "copy(grid)"),
        "shown",
    ),
    "macro": (f"ACC(acc kernels) {I_LOOP} y[i] = 1;\nreturn 0;", "copy(y[0:n])"),
}
LEFT_SERIAL = {
    "recurrence": (kernels(f"{I_LOOP} y[i + 1] = y[i];"), "the same element of y"),
    "wide_rows": (
        kernels(f"{I_LOOP} for (int j = 0; j <= m; j++) y[i * m + j] = j;"),
        "same element of y",
    ),
    "scattered": (kernels(f"{I_LOOP} table[index_of[i]] = i;"), "the same element of table"),
    "one_element": (kernels(f"{I_LOOP} y[0] += x[i];"), "updates the same element of y"),
    "prefix": (kernels(f"{I_LOOP} y[i] = s += x[i];"), "s carries a value"),
    "rounded": (kernels(f"{I_LOOP} k += x[i];", result="k"), "k carries a value"),
    "last": (kernels(f"{I_LOOP} {{ t = x[i]; y[i] = t; }}", result="t"), "the last value of t"),
    "global": (kernels(f"{I_LOOP} {{ total = x[i]; y[i] = total; }}"), "the last value of total"),
    "index": (kernels("for (k = 0; k < n; k++) y[k] = 1;", result="k"), "the last value of k"),
    "broken": (kernels(f"{I_LOOP} {{ if (x[i] < 0) break; y[i] = 1; }}"), "may end early"),
    "limit": (kernels(f"{I_LOOP} {{ y[i] = 1; n--; }}"), "changes its own index or limit"),
    "called": (kernels(f"{I_LOOP} touch(&table[i]);"), "it has a call"),
    "unbounded": (kernels(f"{I_LOOP} p[i] = q[index_of[i]];"), "p and q may overlap"),
    "derived": (
        "real *r = y + 1;\n" + kernels(f"{I_LOOP} y[i] = r[index_of[i]];"),
        "y and r may overlap",
    ),
    "united": (
        "union both u;\n" + kernels("for (int i = 0; i < 7; i++) u.i[i] = u.f[i + 1];"),
        "a call",
    ),
    "copying": (
        kernels(f"for (k = 1; k < m; k++) {I_LOOP} grid[k][i] += grid[k - 1][i];"),
        "same element",
    ),
    "undirected": (
        f"#pragma acc parallel\n{I_LOOP} table[i] = 1;\nreturn 0;",
        "has a loop directive",
    ),
}
REPAIRED = {
    "reduction": (
        parallel(f"{I_LOOP} s = fmax(s, table[i]);", result="s"),
        "added reduction(max:s)",
    ),
    "inner": (
        parallel(
            f"{I_LOOP}\n#pragma acc loop\nfor (int j = 0; j < m; j++) s -= grid[i][j];",
            "reduction(+:s)",
            "s",
        ),
        "added reduction(+:s)",
    ),
    "row_sum": (
        parallel(
            f"{I_LOOP} {{ t = 0;\n#pragma acc loop\nfor (int j = 0; j < m; j++) t += grid[i][j];\ntable[i] = t; }}"
        ),
        "added private(t)\nadded reduction(+:t)",
    ),
    "in_order": (parallel(f"{I_LOOP} s += table[i];", "seq", "s"), "added reduction(+:s)"),
    "atomic": (parallel(f"{I_LOOP}\n#pragma acc atomic\nk++;", result="k"), "added copy(k)"),
    "element": (
        parallel(
            f"{I_LOOP}\n#pragma acc loop vector\nfor (int j = 0; j < m; j++) table[i] += grid[i][j];"
        ),
        "made this loop seq, since each iteration updates the same element of table",
    ),
    "own_row": (
        parallel(
            f"{I_LOOP} {{ real r[8];\n#pragma acc loop\nfor (k = 0; k < 8; k++) r[k] = i;\ntable[i] = r[m]; }}"
        ),
        "made this loop seq, since GCC would give each of its threads a copy of r",
    ),
    "present": (
        parallel(f"{I_LOOP} p[i] = table[i];", "present(p, table)"),
        "read present(p, table) as present(p[0:1],table)",
    ),
    "deleted": (
        "struct point v;\n#pragma acc exit data delete(v.more, v.x)\nreturn 0;",
        "read delete(v.more, v.x) as delete(v.more[0:1],v.x)",
    ),
    "pointer_copied": (parallel(f"{I_LOOP} p[i] = 1;", "copy(p)"), "added copy(p[0:n])"),
    "default": (
        parallel("for (int i = 2; i < n; i++) p[i] = 1;", "default(present)"),
        "added present(p[2:1])",
    ),
    "device": (
        parallel(
            f"{I_LOOP} table[i] = 1;",
            "vector_length(64) device_type(host) seq device_type(nvidia) gang",
        ),
        "kept the clauses for NVIDIA GPUs, and dropped device_type",
    ),
    "size": (parallel(f"{I_LOOP} table[i] = 1;", "gang vector(128)"), "read vector(128) as vector"),
    "tile": (parallel(f"{NEST} grid[i][j] = 1;", "tile(32,32)"), "read tile(32,32) as collapse(2)"),
    "on_the_host": (
        parallel(f"{I_LOOP} table[i] = 1;", "if(m) self(n < 9)"),
        "read self(n < 9) as if((m) && !(n < 9))",
    ),
    "walking": (
        parallel("for (real *at = table; at < table + n; at++) s += *at;", result="s"),
        "added reduction(+:s)",
    ),
    "length": (
        "#pragma acc enter data create(p[n])\nreturn 0;",
        "warning: create(p[n]) is one element. For that many, write p[0:n].",
    ),
}
CORRECT = {
    "covered": (parallel(f"{I_LOOP} p[i] = 1;", "copy(p[0:n])"),),
    "around": (
        "#pragma acc data copy(p[0:n])\n{\n"
        + parallel(f"{I_LOOP} p[i] = 1;").replace("return", "}\nreturn"),
    ),
    "on_device": (parallel(f"{I_LOOP} p[i] = 1;", "deviceptr(p)"),),
    "compared": (parallel(f"{I_LOOP} table[i] = p != 0;"),),
    "own_pointer": (parallel(f"{I_LOOP} {{ p = table + i; *p = 1; }}"),),
    "reused": (parallel(f"{I_LOOP} {{ t = i; table[i] = t; }}\n{I_LOOP} t = x[i];", result="t"),),
    "scanned": (parallel(f'{I_LOOP} {{ t = i; table[i] = t; }}\nscanf("%lf", &t);', result="t"),),
    "correlated": (parallel(f"{I_LOOP} {{ if (m) t = i; if (m) table[i] = t; }}"),),
    "each_its_own": (parallel(f"{I_LOOP} table[i] = k++;", "firstprivate(k)"),),
    "serial": (kernels(f"#pragma acc loop seq\n{I_LOOP} table[i + 1] = table[i];"),),
    "gang_sum": (
        parallel(
            f"{I_LOOP} {{ double u = 0;\n#pragma acc loop seq\nfor (k = 0; k < m; k++) u += k;\ntable[i] = u; }}"
        ),
    ),
}
REFUSED = {
    "prefix": (parallel(f"{I_LOOP} {{ s += x[i]; y[i] = s; }}", result="s"), "add reduction(+:s)"),
    "location": (
        parallel(f"{I_LOOP} if (x[i] > s) {{ s = x[i]; k = i; }}", result="s + k"),
        "s carries a value",
    ),
    "counter": (parallel(f"{I_LOOP} y[k++] = 1;"), "k carries a value"),
    "last": (parallel(f"{I_LOOP} y[i] = t = x[i];", result="t"), "would not have its last value"),
    "one_element": (parallel(f"{I_LOOP} *y += x[i];"), "updates the same element of y"),
    "too_early": (
        f"#pragma acc parallel\n{{\n#pragma acc loop\n{I_LOOP} s += x[i];\ny[0] = s; }}\nreturn 0;",
        "read it after the region",
    ),
    "lost": (
        f"#pragma acc parallel num_gangs(1)\n{I_LOOP} s = 2 * s + x[i];\nreturn s;",
        "Add copy(s)",
    ),
    "no_length": ("#pragma acc exit data copyout(p)\nreturn 0;", "copyout(p[0:LENGTH])"),
    "rows": (
        "real **r = 0;\n#pragma acc enter data create(r[0:n][0:m])\nreturn 0;",
        "the rows of r are pointers",
    ),
}
BUILT = MADE_PARALLEL | LEFT_SERIAL | REPAIRED | CORRECT


@pytest.fixture(scope="module", params=["a.c", "a.cpp"])
def name(request):
    return request.param


@pytest.fixture(scope="module")
def said(compile_cases, name):
    assert len(BUILT) == sum(map(len, (MADE_PARALLEL, LEFT_SERIAL, REPAIRED, CORRECT)))
    return compile_cases(name, HEAD, functions(BUILT))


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
        if why not in said[case] or "made this" in said[case]
    }
    assert not missed


def test_each_repair_has_its_note(said):
    assert {case: said[case] for case in REPAIRED} == {
        case: text for case, (_, text) in REPAIRED.items()
    }


def test_nothing_is_said_of_correct_code(said):
    assert {case: said[case] for case in CORRECT if said[case]} == {}


def test_what_would_be_wrong_stops_the_build(compile_cases, name):
    said = compile_cases(name, HEAD, functions(REFUSED), status=2)
    assert {case: said[case] for case, (_, text) in REFUSED.items() if text not in said[case]} == {}
    assert all(text.startswith("error: ") for text in said.values())


def routine(level, name, text):
    head = f"double {name}({ARGUMENTS}) {{ double s = 0, row[8];"
    return f"#pragma acc routine {level}\n{head}\n#pragma acc loop {text}\nreturn s; }}"


def test_the_loops_of_a_routine_are_checked(compile_cases, name):
    loops = {
        "summed": f"\n{I_LOOP} s += x[i];",
        "nested": f"worker\n{I_LOOP}\n#pragma acc loop vector\nfor (int j = 0; j < m; j++) s += j;",
        "element": f"vector\n{I_LOOP} y[0] += x[i];",
        "local_array": "vector\nfor (int i = 0; i < 8; i++) row[i] = x[i];\ns = row[m];",
        "in_order": f"seq\n{I_LOOP} y[i] = s += x[i];",
        "correct": f"\n{I_LOOP} {{ real t = x[i]; y[i] = t; }}",
    }
    cases = {case: routine("worker", case, text) for case, text in loops.items()}
    assert compile_cases(name, HEAD, cases) == {
        "summed": "added reduction(+:s)",
        "nested": "added reduction(+:s)\nadded reduction(+:s)",
        "element": "made this loop seq, since each iteration updates the same element of y",
        "local_array": "made this loop seq, since GCC would give each of its threads a copy of row",
    }
    cases = {
        "prefix": routine("vector", "prefix", f"vector\n{I_LOOP} y[i] = s += x[i];"),
        "each_gang": routine("gang", "each_gang", f"gang\n{I_LOOP} s += x[i];"),
    }
    said = compile_cases(name, HEAD, cases, status=2)
    assert "s carries a value" in said["prefix"] and not said["each_gang"]


def test_an_array_parameter_has_its_declared_extent(compile_cases):
    region = (
        "\n#pragma acc parallel loop copy(a)\nfor (int i = 0; i < n; i++) a[i][index_of[i]] = 1; }"
    )
    cases = {
        "fixed": "void f(int n, double a[16][8]) {" + region,
        "variable": "void g(int n, int m, double a[n + 1][m]) {" + region,
        "changed": "void h(int n, double a[n][8]) { n--;" + region,
    }
    assert compile_cases("a.c", HEAD, cases) == {
        "fixed": "read copy(a) as copy(a[0:16])",
        "variable": "read copy(a) as copy(a[0:n + 1])",
        "changed": "added copy(a[0:n])",
    }


def test_classes_templates_and_references(compile_cases):
    head = "#include <algorithm>\n#include <complex>\n#include <vector>\n"
    loop = "\n#pragma acc kernels\nfor (int i = 0; i < n; i++)"
    cases = {
        "typed": f"template <class T> void f(int n, const T *x, T *y) {{{loop} y[i] = x[i]; }}\n"
        "template void f(int, const int *, int *); template void f(int, const float *, float *);",
        "unused": f"template <class T> void g(int n, T *y) {{{loop} y[i + 1] = y[i]; }}",
        "operators": f"void h(int n, std::complex<float> *y) {{{loop} y[i] *= y[i]; }}",
        "vector": f"void k(int n, std::vector<int> &y) {{{loop} y[i] = 0; }}",
        "result": f"void l(int n, double *&x, double &r) {{ double s = r;{loop} s = std::max(s, x[i]); r = s; }}",
        "reference": f"void r(int n, double &s) {{{loop} s += i; }}",
        "member": f"struct A {{ int n, a[9]; void f(int *__restrict y); }};\nvoid A::f(int *__restrict y) {{{loop} y[i] = n; }}",
        "constant": "float twice(const float &);\nvoid c(int n, const float *x, float *y) {\n#pragma acc parallel loop\n"
        "for (int i = 0; i < n; i++) y[i] = twice(x[i]); }",
        "walking": "void w(float *x, float *y) {\n#pragma acc parallel loop deviceptr(x)\n"
        "for (float *p = x; p < x + 9; p++) *p = y[0]; }",
        "iterator": "int t(std::vector<int> &v) { int s = 0;\n#pragma acc parallel loop\n"
        "for (auto it = v.begin(); it < v.end(); ++it) s += 2; return s; }",
        "scaled": f"void s(int n, double *y, const double &a) {{{loop} y[i] *= a; }}",
        "lambda": f"void m(int n, float *y) {{ [=] {{ auto z = y;{loop} z[i] = 0; }}(); }}",
        "text": 'const char *text = R"(\n#pragma acc loop device_type(nvidia)\n)";',
    }
    said = compile_cases("a.cpp", head, cases)
    assert said["typed"].is_parallel and "copyin(x[0:n]) copy(y[0:n])" in said["typed"]
    assert said["result"].is_parallel and "reduction(max:s)" in said["result"]
    assert said["member"].is_parallel and "copyin(this[0:1]) copy(y[0:n])" in said["member"]
    assert "s is a reference" in said["reference"]
    assert said["constant"] == "added copyin(x[0:n]) copy(y[0:n])"
    assert "no data clause covers y" in said["walking"] and "warning" not in said["walking"]
    assert "added reduction(+:s)" in said["iterator"]
    assert said["scaled"].is_parallel and "if its arrays do not overlap" in said["scaled"]
    assert said["lambda"].is_parallel
    assert "one GPU thread" in said["operators"] and "one GPU thread" in said["vector"]
    assert not said["unused"] and not said["text"]
