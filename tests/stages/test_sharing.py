"""Sharing PTX never changes the machine code."""

import re
import subprocess
from pathlib import Path

import pytest

from nvcc_bench import Bench, gencode
from scons_accel.stages import neutral, share
from scons_accel.stages.certify import idioms
from scons_accel.stages.certify.comparison import EVERYDAY
from scons_accel.stages.texts import by_file
from support import NEWEST_CUDA, SYSTEM

KERNEL = "__global__ void k(int *i, float *x, float2 *v) {{ {} }}\nint external;\n"


def test_nine_architectures_take_two_runs_of_cicc(bench):
    text = EVERYDAY.read_text()
    bench.check(gencode("75 80 86 87 89 90 100 110 120"), text.replace("atomicAdd(x, 1.f)", ""))
    assert (bench.ran["cicc"], bench.ran["ptxas"]) == (2, 9)


def test_newest_toolkit_shares_with_its_new_options_and_builtins(fresh_cache):
    bench = Bench(NEWEST_CUDA)
    text = KERNEL.format("*x = __ldg(v).y + __activemask() + __dp4a(i[1], i[2], 0);")
    bench.check(gencode("75 90 100 103 110"), text)
    assert bench.ran["cicc"] == 3


def test_sharing_can_be_turned_off(bench):
    Path("k.cu").write_text(KERNEL.format("*i = 1;"))
    bench.staged(gencode("80 86"), share_ptx=False)
    assert (bench.ran["cicc"], bench.ran["preprocess"]) == (2, 3)


def test_untested_toolkit_does_not_share(bench):
    bench.toolkit = bench.toolkit._replace(version="13.0.1")
    bench.check(gencode("80 86"), KERNEL.format("*i = 1;"))
    assert bench.ran["cicc"] == 2


PASTED = "#define GLUE(a, b) a##b\n"
RAW = '#define COLOR "red"\nconst char *s = COLOR"(";\n'
OWN_OVERLOAD = "template <class T> __device__ T atomicAdd(T *p, T v) { *p = v; return v; }\n"
# The type is complete from sm_80 on.
SEES_A_TYPE = """
#include <mma.h>
template <class T, int = sizeof(T)> __device__ int is_complete(T *) { return 1; }
__device__ int is_complete(void *) { return 0; }
using Tile = nvcuda::wmma::fragment<nvcuda::wmma::accumulator, 16, 16, 8, float>;
"""


@pytest.mark.parametrize(
    ("archs", "text"),
    [
        ("80 90", KERNEL.format("*i = __vimax3_s32(i[1], i[2], i[3]);")),
        ("100 110", KERNEL.format("*i = __vadd2(i[1], i[2]);")),
        ("80 86", KERNEL.format("*x = sinpif(x[1]);")),
        (
            "89 90",
            KERNEL.format(
                "__nv_atomic_fetch_add(i, 1, __NV_ATOMIC_RELAXED, __NV_THREAD_SCOPE_CLUSTER);"
            ),
        ),
        ("80 86", KERNEL.format("\n#if __CUDA_ARCH__ == 860\n*i = 1;\n#endif\n")),
        ("80 86", KERNEL.format("\n#ifdef __CUDA_ARCH__\n*i = __CUDA_ARCH__;\n#endif\n")),
        ("80 86", PASTED + KERNEL.format("\n#if GLUE(__CUDA_, ARCH__) > 800\n*i = 1;\n#endif\n")),
        ("89 90", OWN_OVERLOAD + KERNEL.format("atomicAdd(v, v[1]);")),
        ("80 86", idioms.crowded_kernels(2, 4, ["__launch_bounds__(64)"])),
        ("80 86", RAW + KERNEL.format("\n#if __CUDA_ARCH__ > 800\n*i = 1;\n#endif\n") + '// )"'),
        (
            "89 90",
            OWN_OVERLOAD.replace("__device__ T", "T __device__")
            + KERNEL.format("atomicAdd(v, v[1]);"),
        ),
        ("80 86", "__maxnreg__(40) " + KERNEL.format("*i = 1;")),
        ("100 120", "__cluster_dims__(2) " + KERNEL.format("*i = 1;")),
        ("80 86", "__global__ void k(const __grid_constant__ int i, int *p) { *p = i; } int e;"),
        ("75 80", SEES_A_TYPE + KERNEL.format("*i = is_complete((Tile *)x);")),
        ("100 103", KERNEL.format("*i = 1;")),
        ("90 90a", KERNEL.format("*i = 1;")),
        ("100f 120", KERNEL.format("*i = 1;")),
    ],
    ids="dpx simd libdevice scope branch value pasted overload bounds raw attribute maxnreg cluster grid type 103 90a 100f".split(),
)
def test_what_differs_is_not_shared(bench, archs, text):
    bench.check(gencode(archs), text)
    assert bench.ran["cicc"] == 2


def test_error_for_a_higher_architecture_only_is_not_hidden(bench):
    own = "__device__ unsigned __reduce_add_sync(unsigned, unsigned) { return 0; }\n"
    Path("k.cu").write_text(f"#ifdef __CUDA_ARCH__\n{own}#endif\n")
    assert bench.staged(gencode("75 80")).status == bench.plain(gencode("75 80")).returncode != 0


@pytest.mark.parametrize(
    ("flags", "runs"),
    [(["-rdc=true", "-O2", "--use_fast_math"], 1), (["-lineinfo", "-g"], 1), (["-G"], 2)],
    ids=["rdc", "lineinfo", "G"],
)
def test_modes(each_bench, flags, runs):
    text = "namespace { __device__ int g; " + KERNEL.format("*x = expf(*x) + g;") + "}"
    each_bench.check([*gencode("80 90"), *flags], text + "void f() { k<<<1, 1>>>(0, 0, 0); }")
    assert each_bench.ran["cicc"] == runs


def test_half_precision_and_cooperative_groups(each_bench):
    text = """
        #include <cooperative_groups.h>
        #include <cuda_fp16.h>
        __global__ void k(__half *h) {
          auto warp = cooperative_groups::tiled_partition<32>(cooperative_groups::this_thread_block());
          h[0] = __hmax(h[1], h[2]) + __float2half(warp.shfl(1.f, 0));
        }
    """
    each_bench.check(gencode("80 86"), text)
    assert (each_bench.ran["cicc"], each_bench.ran["ptxas"]) == (1, 2)


def test_half_precision_header_that_device_code_does_not_use(bench):
    bench.check(gencode("75 80 90"), "#include <cublas_v2.h>\n" + KERNEL.format("*i = 1;"))
    assert bench.ran["cicc"] == 1


def all_but_functions(header):
    """The statements of a preprocessed header that neither declare nor define a function."""
    header = re.sub(rb"__attribute__ ?\(\((?!aligned)(?:[^()]|\([^()]*\))*\)\)", b"", header)
    statements, words, depth_in_body = set(), [], 0
    for token in re.findall(rb'"(?:[^"\\]|\\.)*"|#.*|\w+|\S', header):
        if depth_in_body:
            depth_in_body += (token == b"{") - (token == b"}")
        elif token in b"{};":
            statement, words = b" ".join(words), []
            if re.match(rb"(?!typedef|.*aligned)([^=]|operator [^(]*)*\(", statement):
                depth_in_body = token == b"{"
            else:
                statements.add(statement)
        else:
            words.append(token)
    return statements - {b"", b'extern "C"'}


def test_listed_headers_differ_only_in_functions(each_bench):
    Path("k.cu").write_text("#include <cuda_fp8.h>\n#include <mma.h>\n")
    argv = [each_bench.toolkit.nvcc, "-ccbin", each_bench.host.path, "-E", "k.cu"]
    low, high = (
        by_file(subprocess.check_output([*argv, f"-arch=sm_{arch}"], env=SYSTEM))
        for arch in (75, 90)
    )
    others = {
        statement
        for file in {*low, *high}
        if share._ONLY_FUNCTIONS_DIFFER.fullmatch(file.rpartition("include/")[2])
        for statement in all_but_functions(low.get(file, b""))
        ^ all_but_functions(high.get(file, b""))
    }
    # sm_90 adds two helper templates for its atomics, under reserved names.
    assert others
    assert [each for each in others if not re.search(rb"__nv_atomic_|__val\b|__type\b", each)] == []


def test_thrust_and_cub(each_bench):
    text = """
        #include <thrust/functional.h>
        #include <cub/block/block_reduce.cuh>
        __global__ void k(int *i) { *i = cub::BlockReduce<int, 64>().Reduce(*i, thrust::plus<int>()); }
    """
    each_bench.check(gencode("80 86"), text)


def test_fatbin_file(each_bench):
    flags = [*gencode("75 80 86 90"), "-fatbin"]
    local = "namespace { __device__ int g; }\n"
    Path("k.cu").write_text(local + KERNEL.format("*i = g++;"))
    assert each_bench.plain(flags).returncode == 0
    for runs in (2, 0):  # The highest makes the module id, and so has a run of its own.
        assert each_bench.staged(flags).status == 0
        assert each_bench.ran["cicc"] == runs
        assert Path("staged.o").read_bytes() == Path("plain.o").read_bytes()


@pytest.mark.fast
def test_annotations_in_every_spelling():
    text = b"""
        __attribute__ ((__cold__, aligned(sizeof(")")), maxnreg(8))) [[gnu::hot, nv::odd("]")]]
        #pragma nv_abi preserve_n_data(8)
        int table[sizeof(int)];
    """
    assert neutral.annotations_in(text) == {"cold", "aligned", "maxnreg", "hot", "odd", "nv_abi"}
