import os
import pty
import re
import subprocess
import sys

import pytest

from binary.samples import SAXPY, TILE, ask, cuobjdump, fatbin, ptx
from scons_accel.arch import Arch
from scons_accel.binary.kernel import Kernel, occupancy
from scons_accel.binary.reader import offload_regions, read
from scons_accel.errors import AccelError
from support import CUDA13, ROOT


def kernels_of(data, arch, kind="cubin"):
    images = [i for i in data["images"] if (i["arch"], i["kind"]) == (arch, kind)]
    return {kernel["name"]: kernel for image in images for kernel in image["kernels"]}


def test_a_small_program_fits_a_screen(samples, run):
    result = run(samples["app"])
    assert len(result.rows) <= 24
    assert "\x1b" not in result.out
    [tile] = [row for row in result.rows if row[:1] == ["sm_80"] and "ns::tile<300>(float*)" in row]
    assert (tile[2:4], tile[5:7]) == (["0", "1200"], ["128", "100%"])
    assert {"sm_80", "sm_90a", "compute_90a", "sm_100f"} <= {row[0] for row in result.rows if row}


def test_a_huge_library_stays_a_summary(run):
    result = run(CUDA13 / "lib/libcufft.so.12")
    assert len(result.rows) < 45
    assert re.search(r"[\d,]{5,} images in \.ldata", result.out)
    assert "LTO-IR (opaque)" in result.out
    assert "--limit all" in result.out


@pytest.mark.parametrize("name", ["app", "cuda12"])
def test_json_has_the_figures_of_cuobjdump(samples, run, name):
    text = cuobjdump("-res-usage", "-arch", "sm_90", samples[name]).decode()
    pattern = r"Function (\S+):\s+REG:(\d+) STACK:(\d+) SHARED:(\d+) LOCAL:\d+ CONSTANT\[0\]:(\d+)"
    expected = {row[0]: list(map(int, row[1:])) for row in re.findall(pattern, text)}
    kernels = kernels_of(run("--json", samples[name]).json, "sm_90a")
    fields = ("registers", "stack", "shared", "constant")
    assert {name: [k[field] for field in fields] for name, k in kernels.items()} == expected
    assert kernels["stacky"]["stack"] == 256
    assert [kernels[name]["max_threads"] for name in (TILE, SAXPY)] == [128, None]


def test_every_json_field_is_documented(samples, run):
    def keys(data):
        if isinstance(data, dict):
            return set(data).union(*map(keys, data.values()))
        return set().union(*map(keys, data)) if isinstance(data, list) else set()

    words = ["--json", "--gpu", "75", "--against", samples["grown.o"], samples["app"]]
    documented = set(re.findall(r"`(\w+)`", (ROOT / "docs/inspect-data.md").read_text()))
    assert keys(run(*words, status=1).json) - documented == set()


def test_several_files_give_one_json_list(samples, run, tmp_path):
    result = run("--json", samples["host"], tmp_path / "absent", samples["app"], status=2)
    assert [bool(data["images"]) for data in result.json] == [False, True]


@pytest.mark.parametrize(
    ("name", "form", "labels"),
    [
        ("stripped", "program", {"sm_80", "sm_90a", "compute_90a", "sm_100f"}),
        ("libkernels.so", "shared library", {"sm_70", "compute_70", "sm_90a"}),
        ("nested.a", "archive", {"sm_80", "compute_80", "sm_90a", "compute_90a", "sm_100f"}),
        ("embedded", "program", {"sm_90", "compute_90"}),
        ("family.cubin", "cubin", {"sm_100f"}),
        ("lz4.fatbin", "fatbin", {"sm_90", "compute_90"}),
        ("kernels.ptx", "ptx", {"compute_90"}),
    ],
)
def test_each_format_shows_the_same_kernels(samples, name, form, labels):
    binary = read(samples[name])
    images = [image for image in binary.images if image.kernels]
    assert (binary.format, {image.label for image in images}) == (form, labels)
    for image in images:
        bounds = {kernel.name: kernel.max_threads for kernel in image.kernels}
        assert bounds == {SAXPY: None, TILE: 128, "stacky": None}


def test_a_program_without_a_table_of_sections(samples, run, tmp_path):
    data = bytearray(samples["app"].read_bytes())
    data[0x28:0x30], data[0x3C:0x40] = bytes(8), bytes(4)
    (tmp_path / "app").write_bytes(data)
    assert len(kernels_of(run("--json", tmp_path / "app").json, "sm_80")) == 3


def test_unknown_kinds_are_listed(run, tmp_path):
    (tmp_path / "new").write_bytes(fatbin(b"whatever", kind=512))
    assert "unknown kind 512" in run(tmp_path / "new").out


def test_ptx_comments_and_externs_are_not_kernels(tmp_path):
    extra = b"// .entry no() {\n/* .entry nor()\n{ */ .extern .entry neither();\n"
    (tmp_path / "k.ptx").write_bytes(
        (b"// made by hand\n" + ptx("yes") + extra).replace(b"\n", b"\r\n")
    )
    assert [kernel.name for kernel in read(tmp_path / "k.ptx").images[0].kernels] == ["yes"]


def test_filter_sort_and_limit(samples, run):
    def names(*words):
        rows = run(samples["app"], "-arch", "A100", *words).rows
        return [row[8] for row in rows if row[:1] == ["sm_80"] and row[6].endswith("%")]

    assert names("--kernel", "NS::*<300>") == ["void"]
    assert names("--kernel", "_Z5", "--kernel", "stack") == ["saxpy(int,", "stacky"]
    assert names("--sort", "stack", "--limit", "1") == ["stacky"]
    assert names("--sort", "shared")[0] == "void"
    assert "No kernel's name has zzz" in run(samples["app"], "--kernel", "zzz").out
    assert "It has sm_80" in run(samples["app"], "-arch", "75").out


def test_openacc(samples, run):
    assert offload_regions(samples["acc"]) == ["scale$_omp_fn$0"]
    assert ["compute_80", "0", "scale"] in run(samples["acc"]).rows
    assert offload_regions(samples["acc_host"]) == []
    assert "have no PTX" in run(samples["acc_host"]).out
    assert "made by the link" in run(samples["acc.o"]).out


# Each share is blocks, times warps in a block, over the warps of a multiprocessor.
@pytest.mark.parametrize(
    ("arch", "registers", "shared", "threads", "share"),
    [
        (90, 14, 0, 32, 32 * 1 / 64),
        (90, 38, 0, 256, 6 * 8 / 64),
        (90, 208, 0, 640, 0),
        (90, 14, 29184, 96, 8 * 3 / 64),
        (90, 14, 29424, 96, 7 * 3 / 64),
        (80, 14, 41984, 256, 3 * 8 / 64),
        (86, 14, 0, 1024, 32 / 48),
        (75, 14, 32768, 256, 2 * 8 / 32),
        (990, 14, 0, 256, None),
    ],
)
def test_occupancy(arch, registers, shared, threads, share):
    assert occupancy(Kernel("k", registers=registers, shared=shared), Arch(arch), threads) == share


@pytest.mark.parametrize("tags", ["--enable-new-dtags", "--disable-new-dtags"])
def test_libraries_resolve_as_the_loader_does(samples, run, tmp_path, tags):
    link = ["gcc", samples["main.o"], "-Wl,--no-as-needed", "-Llib/stubs"]
    for folder in ("lib/stubs", "shell"):
        (tmp_path / folder).mkdir(parents=True)
        ask(*link, "-shared", "-o", f"{folder}/libcublasLt.so", cwd=tmp_path)
    ask(*link, "-shared", "-lcublasLt", "-o", "lib/stubs/libcublas.so", cwd=tmp_path)
    flags = f"-Wl,{tags},-rpath,$ORIGIN/lib/stubs"
    ask(*link, flags, "-lcublas", "-Wl,-rpath-link,shell", "-o", "app", cwd=tmp_path)
    for shell in ("", str(tmp_path / "shell")):
        listing = ask("env", f"LD_LIBRARY_PATH={shell}", "ldd", tmp_path / "app").decode()
        expected = dict(re.findall(r"(\S+) => (\S+)", listing))
        data = run("--json", tmp_path / "app", LD_LIBRARY_PATH=shell).json
        assert {item["name"]: item["path"] or "not" for item in data["libraries"]} == expected
    assert "RUNPATH has the stub folder $ORIGIN/lib/stubs" in run(tmp_path / "app").out


def test_a_terminal_gets_colour(samples, project):
    reader, writer = pty.openpty()
    project.environ["TERM"] = "xterm"
    command = [sys.executable, "-m", "scons_accel", "inspect", samples["kernels.cubin"]]
    subprocess.run(command, stdout=writer, env=project.environ, check=True)
    assert b"\x1b[36msm_90a" in os.read(reader, 65536)
    subprocess.run(command, stdout=writer, env={**project.environ, "NO_COLOR": "1"}, check=True)
    assert b"\x1b" not in os.read(reader, 65536)
    os.close(reader)
    os.close(writer)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "name a file"),
        ("f -lefl", "Did you mean -lelf"),
        ("f --gpu", "expected one argument"),
        ("f --gpu H101", "Did you mean H100"),
        ("f --sort colour", "one of name, size"),
        ("f --limit 0", "from 1 up"),
        ("f --threads 2048", "1 to 1024"),
        ("f --gpu 90 --driver 12.4", "such as 535"),
        ("f --threshold 5", "without --against"),
        ("f --against f --threshold regs=1", "not a threshold"),
        ("f -lelf --json", "Leave out one"),
        ("f --gpu 90 --kernel k", "judges the whole file"),
        ("f --output f", "would overwrite"),
    ],
)
def test_bad_options(run, words, message):
    with pytest.raises(AccelError, match=message):
        run(*words.split())


def test_the_documented_python_example(samples, project):
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs/inspect-data.md").read_text(), re.S)
    project.write({"app": samples["app"].read_bytes(), "old": samples["grown.o"].read_bytes()})
    text = project.run(sys.executable, "-c", example[1]).stdout
    assert "sm_80 saxpy(int, float, float const*, float*) " in text
    assert text.endswith("True native ()\n[]\n[]\n")
