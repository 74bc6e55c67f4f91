"""The two ways to stop early after an edit, and edits that are meant to fool them."""

import re
from pathlib import Path

import pytest

from nvcc_bench import gencode, machine_code
from scons_accel.stages import device_ir, timeline, trial

ONE = ["-arch=sm_80", "-O2"]
KERNEL = "__global__ void k(int *p) { *p = 3; }\nvoid launch() { k<<<1, 1>>>(0); }\n"
FOO_BAR = """
template <class T> __device__ __noinline__ T foo(T x) { return x + 1; }
template <class T> __device__ __noinline__ T bar(T x) { return x * 3; }
"""


@pytest.fixture(autouse=True)
def try_both_on_small_files(monkeypatch):
    monkeypatch.setattr(trial, "BREAK_EVEN", 0)
    monkeypatch.setattr(device_ir, "BREAK_EVEN", 0)


def edit(bench, header, old, new, code=KERNEL, flags=ONE):
    """Compile with `old` for the @ in the header, then with `new`. Gives both compilers' results."""
    Path("k.cu").write_text('#include "k.cuh"\n' + code)
    Path("k.cuh").write_text(header.replace("@", old) + "\n")
    assert bench.staged(flags).status == 0
    Path("k.cuh").write_text(header.replace("@", new) + "\n")
    return compare(bench, flags)


def compare(bench, flags):
    ours, plain = bench.staged(flags), bench.plain(flags)
    assert (ours.status == 0, places(ours.output)) == (plain.returncode == 0, places(plain.stdout))
    if not ours.status:
        assert machine_code("staged.o") == machine_code("plain.o")
    return ours


def places(diagnostics):
    return set(re.findall(rb"(?m)^(\S+?)[(:](\d+)\)?:.* (warning|error)", diagnostics))


def compiled(bench):
    return set(bench.ran) & {"cudafe++", "cicc", "IR", "host", "ptxas"}


def test_change_that_no_code_sees_is_not_compiled(each_bench):
    header = """
        extern "C" { struct tensor; struct caps { bool a; @ };
        struct props { struct caps caps; }; void get_props(struct tensor *, struct props *); }
    """
    edit(each_bench, header, "", "bool b;", flags=[*gencode("80 86"), "-O2"])
    assert compiled(each_bench) == set()
    for addition in (
        "static __device__ __forceinline__ float twice(float x) { return 2 * x + threadIdx.x; }",
        "template <int N> __global__ void fill_it(int *p) { p[N] = 1; } constexpr int tile_size = 4;",
    ):
        Path("k.cuh").write_text(f"{addition}\n{Path('k.cuh').read_text()}")
        compare(each_bench, [*gencode("80 86"), "-O2"])
        assert compiled(each_bench) == set()


def test_sources_that_begin_alike_share_the_trial(bench):
    for text in ("void fetch_it();", "void fetch_it(int);"):
        Path("k.cuh").write_text(text)
        trials = []
        for name in "ab":
            Path(f"{name}.cu").write_text(f'#include "k.cuh"\nint {name}() {{ return 1; }}\n')
            assert bench.staged(ONE, f"{name}.cu").status == 0
            trials.append(bench.ran["trial"])
    assert (trials, compiled(bench)) == ([6, 0], set())


def test_trial_that_may_not_pay_is_put_off_and_one_that_failed_is_not_repeated(bench, monkeypatch):
    def trials(header, sources):
        Path("k.cuh").write_text(header)
        counts = []
        for name, start in sources.items():
            Path(f"{name}.cu").write_text(f'{start}\n#include "k.cuh"\nint {name};\n')
            assert bench.staged(ONE, f"{name}.cu").status == 0
            counts.append(bench.ran["trial"])
        return counts

    monkeypatch.setattr(trial, "BREAK_EVEN", 1000)
    alike = {"a": "", "b": "", "c": ""}
    trials("", alike)
    assert trials("void fetch_it();", alike) == [0, 6, 0]
    monkeypatch.setattr(trial, "BREAK_EVEN", 0)
    unlike = {"a": "", "b": "struct first;"}
    trials("", unlike)
    first, second = trials("inline __global__ void emitted() {}", unlike)
    assert first > second == 0


def test_warning_in_another_file_is_kept(bench):
    code = KERNEL + "bool fetch_it(int a, unsigned b) { int unused; return a < b; }\n"
    result = edit(bench, "@", "", "\nvoid give_it();", code, [*ONE, "-Xcompiler=-Wall"])
    assert (compiled(bench), result.output.count(b"warning")) == (set(), 4)


FOOLING = {
    "type in use": ("struct Apple { @ }; struct Berry { Apple a; };", "int i;", "long i;", "int n = sizeof(Berry);"),
    "overload": (
        "inline int fetch_it(long) { return 1; } @",
        "",
        "inline int fetch_it(int) { return 2; }",
        "int give_it() { return fetch_it(1); }",
    ),
    "operator": (
        "struct Apple { operator int() { return 1; } }; @",
        "",
        "inline int operator+(Apple, int) { return 7; }",
        "int give_it() { return Apple() + 1; }",
    ),
    "specialisation": (
        "template <class T> struct Vec { int n = 1; }; @",
        "",
        "template <> struct Vec<int> { int n = 2; };",
        "int give_it() { return Vec<int>().n; }",
    ),
    "enumerator": ("enum fruit { @ Berry };", "", "Apple,", "int n = Berry;"),
    "inline kernel": (
        "#pragma nv_diag_suppress 20050\nvoid first();\n"
        "inline __global__ void unrolled(int *p) {\n#pragma unroll @\nfor (int i = 0; i < *p; i++) p[i] = i; }",
        "2",
        "8",
        "",
    ),
    "kernel instance": (
        "template <int N> __global__ void later_one(); inline void dead() { @ }",
        "",
        "later_one<1><<<1, 1>>>();",
        "template <int N> __global__ void later_one() {}",
    ),
    "order of instances": (
        FOO_BAR + "__device__ inline int dead(int x) { return @(x); }",
        "",
        "foo",
        "__global__ void two(int *p) { p[0] = bar(p[2]); p[1] = foo(p[3]); }",
    ),
    "registration": (
        "int add(); template <class T> struct Registry { static inline int n = add(); };\n"
        "inline int dead() { return @; }",
        "0",
        "Registry<int>::n",
        "",
    ),
    "pragma": ("@", "", "#pragma pack(1)", "struct Packed { char c; int i; }; int n = sizeof(Packed);"),
    "fields from a header": ("@", "", "virtual void fetch_it();", None),
    "error": ("@", "", "void fetch_it(nonsense);", ""),
    "error for the device": ("#ifdef __CUDA_ARCH__\n@\n#endif", "", "void fetch_it(nonsense);", ""),
    "error further on": ("struct Apple { @ }; struct Berry { char c[sizeof(Apple) - 5]; };", "long i;", "", ""),
    "error without a tag": ("@", "void fetch_it(struct Extra *);", "", "Extra *pointer;"),
    "warning": ("@", "", "inline void fetch_it() { int unused; }", ""),
    "warning of the host compiler": ("@", "", "inline bool fetch_it(int a, unsigned b) { return a < b; }", ""),
    "last use": ("static void spare_one() {}\ninline void dead() { @ }", "spare_one();", "", ""),
    "moved warning": ("@\ninline void fetch_it() { int unused; }", "", "\n\nvoid give_it();", ""),
}  # fmt: skip


@pytest.mark.parametrize("name", FOOLING)
def test_edit_that_only_looks_unseen(bench, name):
    header, old, new, code = FOOLING[name]
    if code is None:
        Path("k.cu").write_text('struct S {\n#include "k.cuh"\n};\nint n = sizeof(S);\n')
        for text in (old, new):
            Path("k.cuh").write_text(text)
            compare(bench, ONE)
    else:
        result = edit(bench, header, old, new, code + "\n" + KERNEL, [*ONE, "-Xcompiler=-Wall"])
        assert bool(result.status) == name.startswith("error"), result.output
    assert "cudafe++" in bench.ran or "cicc" in bench.ran


def test_declaration_that_draws_a_warning_only_in_the_source_itself(bench):
    spare = "static inline void spare_one() {}\n"
    for source, header in (("", spare), (spare, ""), ("", ""), (spare, "void fetch_it();")):
        Path("k.cu").write_text(source + '#include "k.cuh"\n' + KERNEL)
        Path("k.cuh").write_text(header)
        assert (b"never referenced" in compare(bench, ONE).output) == bool(source)


def test_variable_that_is_emitted_without_optimisation(bench):
    edit(bench, "@", "", "constexpr int tile_size = 5;", flags=[])
    assert "host" in bench.ran


def test_same_device_code_is_not_optimised_again(each_bench):
    code = "int tile_size() { return sizeof(context); }\n" + KERNEL.replace("3", "twice(*p)")
    header = "struct context { @ };\n__device__ inline int twice(int x) { return 2 * x; }"
    edit(each_bench, header, "int a;", "int a;\nint b;", code)
    assert (compiled(each_bench), each_bench.ran["IR"]) == ({"cudafe++", "IR", "host"}, 2)
    Path("k.cuh").write_text(header.replace("@", "char c;"))
    compare(each_bench, ONE)
    assert (compiled(each_bench), each_bench.ran["IR"]) == ({"cudafe++", "IR", "host"}, 1)


@pytest.mark.parametrize(
    ("kernel", "old", "new"),
    [
        ("__maxnreg__(N) __global__ void k(int *p) { *p = 1; }", "32", "64"),
        ("__cluster_dims__(N) __global__ void k(int *p) { *p = 1; }", "2", "4"),
        ("__global__ void k(int *p) {\n#pragma unroll N\nfor (int i = 0; i < *p; i++) p[i] = i; }", "2", "8"),
        ("template <int> __global__ void k() {} void fetch_it() { k<N><<<1, 1>>>(); }", "1", "2"),
        ("__constant__ int table[2] = {N};", "1", "2"),
    ],
    ids=["maxnreg", "cluster", "unroll", "instance", "constant"],
)  # fmt: skip
def test_device_code_that_only_looks_the_same(bench, kernel, old, new):
    edit(bench, "constexpr int N = @;", old, new, kernel + "\nint external;", ["-arch=sm_90"])
    assert (bench.ran["IR"], bench.ran["cicc"]) == (2, 1)


def test_edited_kernel_is_compiled_at_once_and_the_reason_is_kept(bench):
    edit(
        bench,
        "__device__ inline int fetch_it() { return @; }",
        "1",
        "2",
        KERNEL.replace("3", "fetch_it()"),
    )
    assert (bench.ran["IR"], bench.ran["cicc"]) == (0, 1)
    reasons = {event.reason for event in timeline.events if event.reason}
    assert reasons == {"fetch_it in k.cuh changed, and is in use"}


@pytest.mark.parametrize(("gap", "cicc"), [("", 0), ("\n", 1)], ids=["in place", "moved"])
def test_line_information(bench, gap, cicc):
    header = (
        "@inline int host() { return N; }\n__device__ inline int fetch_it(int *p) { return p[1]; }"
    )
    code = "int give_it() { return host(); }\n" + KERNEL.replace("3", "fetch_it(p)")
    if gap:
        edit(bench, header, "enum { N };", "enum { N };\n", code, [*ONE, "-lineinfo"])
    else:
        code = "__device__ int fetch_it(int *p) { return p[1]; }\n" + code
        edit(bench, "inline int host() { return @; }", "1", "2", code, [*ONE, "-lineinfo"])
    assert bench.ran["cicc"] == cicc


def test_failed_compile_leaves_the_baseline(bench):
    assert edit(bench, "@", "void fetch_it();", "void fetch_it(nonsense);").status
    Path("k.cuh").write_text("void fetch_it(int);\n")
    compare(bench, ONE)
    assert compiled(bench) == set()
