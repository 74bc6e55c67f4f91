"""--gpu and --against."""

import pytest

from binary.samples import ask, fatbin, ptx
from scons_accel.arch import Arch, parse_arch
from scons_accel.binary.compat import fits, judge
from scons_accel.binary.reader import read
from scons_accel.toolchain.gpus import Gpu
from support import KERNEL, NEWEST_CUDA, need


@pytest.mark.parametrize(
    ("kind", "code", "runs_on"),
    [
        ("cubin", "80", "80 86 89"),
        ("cubin", "86", "86 89"),
        ("cubin", "87", "87"),
        ("cubin", "90a", "90"),
        ("cubin", "100", "100 103"),
        ("cubin", "100a", "100"),
        ("cubin", "120f", "120 121"),
        ("ptx", "89", "89 90 100 103 110 120 121"),
        ("ptx", "90a", "90"),
        ("ptx", "100f", "100 103"),
        ("ptx", "103f", "103"),
        ("unknown", "90", ""),
    ],
)
def test_what_runs_where(kind, code, runs_on):
    gpus = (75, 80, 86, 87, 89, 90, 100, 103, 110, 120, 121)
    assert " ".join(str(n) for n in gpus if fits(kind, parse_arch(code), Arch(n))) == runs_on


@pytest.mark.parametrize(
    ("name", "gpu", "status", "driver"),
    [
        ("app", 86, "native", 580),  # Its link added a stub for 90a alone.
        ("app", 103, "native", 580),
        ("app", 120, "no", None),
        ("mixed", 80, "native", 580),
        ("mixed", 90, "partly", 580),
        ("cuda12", 90, "native", 525),
        ("cuda12", 80, "jit", 550),
        ("cuda12", 120, "jit", 570),
        ("rdc", 80, "native", 580),
        ("rdc", 90, "jit", 580),
        ("rdc", 75, "no", None),
        ("rdc_mixed", 90, "partly", 580),
        ("rdc_unlinked", 90, "jit", 580),
        ("rdc.o", 80, "link", 580),
        ("lto.o", 90, "link", 550),
        ("lto.o", 80, "no", None),
        ("concat.o", 80, "native", 615),
        ("concat.o", 75, "no", None),
        ("concat.o", 120, "jit", 620),
        ("concat_rdc.o", 90, "link", 615),
        ("tile.o", 100, "native", 580),
        ("app", 107, "native", 615),
        ("acc", 80, "jit", 450),
        ("acc", 75, "no", None),
        ("acc.o", 90, "link", None),
        ("acc_host", 90, "no", None),
        ("host", 90, "no-code", None),
    ],
)
def test_verdict(samples, name, gpu, status, driver):
    verdict = judge(read(samples[name]), Arch(gpu))
    assert (verdict.status, verdict.driver) == (status, driver)
    assert verdict.runs == (status not in ("no", "partly"))


@pytest.mark.parametrize("name", ["mixed", "rdc_mixed"])
def test_only_the_kernels_that_would_fail_are_named(samples, run, name):
    text = run(samples[name], "--gpu", "H100", status=1).out
    assert "has only sm_80: 1 kernel would fail.\n  other(int*)\n" in text
    assert "saxpy" not in text


def test_every_gpu_must_run_it(samples, run):
    run(samples["app"], "--gpu", "A100,90")
    verdicts = run(samples["app"], "--gpu", "A100", "--gpu", "T4", "--json", status=1).json[
        "verdicts"
    ]
    assert [(v["gpu"], v["runs"]) for v in verdicts] == [("sm_80", True), ("sm_75", False)]


def test_an_old_driver(samples, run):
    run(samples["cuda12"], "--gpu", "90", "--driver", "535.104.05")
    text = run(samples["cuda12"], "--gpu", "80", "--driver", "535.104.05", status=1).out
    assert "needs driver 550 (CUDA 12.4), and the driver is 535" in text


def test_ptx_newer_than_the_table_of_drivers(run, tmp_path):
    (tmp_path / "new").write_bytes(fatbin(ptx("k"), version=(12, 1)))
    assert "the driver of CUDA 16.1" in run(tmp_path / "new", "--gpu", "90").out
    run(tmp_path / "new", "--gpu", "90", "--driver", "580", status=1)


def test_every_gpu_of_the_newest_toolkit_has_a_driver_and_a_later_one_has_none(samples):
    binary = read(samples["rdc"])
    for name in ask(need(NEWEST_CUDA / "bin/nvcc"), "--list-gpu-code").decode().split():
        verdict = judge(binary, parse_arch(name))
        assert verdict.driver or name == "sm_75", name
    assert judge(binary, Arch(150)).driver is None
    assert not judge(binary, Arch(150), driver=620).runs


@pytest.mark.parametrize(("name", "gpu"), [("tile.o", 103), ("tile_ir.o", 90)])
def test_tile_ir_is_named_and_not_judged(samples, run, name, gpu):
    assert "Tile IR" in run(samples[name]).out
    assert "Cannot tell" in run(samples[name], "--gpu", gpu, status=2).out


@pytest.mark.parametrize(("kind", "version"), [(512, (1, 0)), (256, (0, 2))])
def test_an_unknown_kind_gives_no_verdict(run, tmp_path, kind, version):
    path = tmp_path / "new"
    path.write_bytes(fatbin(ptx("k")) + fatbin(b"new", kind=kind, version=version))
    assert f"code of unknown kind {kind}" in run(path, "--gpu", "90", status=2).out
    (verdict,) = run(path, "--gpu", "90", "--json", status=2).json["verdicts"]
    assert (verdict["status"], verdict["runs"], verdict["driver"]) == ("cannot-tell", None, None)
    assert "Cannot tell" in run(path, "--against", path, "--threshold", "0", status=2).err


@pytest.mark.parametrize("source", ["a23.cu", "a234.cu", "a2345.cu"])
def test_concatenated_images_with_names_around_a_multiple_of_8(tmp_path, source):
    (tmp_path / source).write_text(KERNEL)
    codes = [f"-gencode=arch=compute_{n},code=[sm_{n},compute_{n}]" for n in (100, 103)]
    words = ["-fatbin", "--concat", "-lineinfo", *codes, source, "-o", "out"]
    ask(need(NEWEST_CUDA / "bin/nvcc"), *words, cwd=tmp_path)
    images = read(tmp_path / "out").images
    assert {image.label for image in images} == {"sm_100", "sm_103", "compute_100", "compute_103"}
    assert any(image.entry.group for image in images)
    assert [(i.entry.identifier, len(i.kernels)) for i in images] == [(source, 1)] * 4


def test_native_takes_the_gpu_and_the_driver_from_this_machine(samples, run, monkeypatch):
    here = (Gpu("NVIDIA H100", Arch(90), "550.54.15"),)
    monkeypatch.setattr("scons_accel.toolchain.gpus.known_gpus", lambda **_: here)
    assert "natively on sm_90" in run(samples["cuda12"], "--gpu", "native").out
    assert "the driver is 550" in run(samples["app"], "--gpu", "native", status=1).out


def test_diff(samples, run):
    words = [samples["grown.o"], "--against", samples["kernels.o"]]
    diff = run(*words, "--json").json["diff"]
    assert diff["added"] == [{"kernel": "newcomer()", "code": "sm_80"}]
    assert {key["code"] for key in diff["removed"]} == {"sm_90a", "compute_90a", "sm_100f"}
    assert {change["kernel"] for change in diff["changes"]} == {"stacky"}
    assert ["sm_80", "stack", "256", "320", "+64", "(+25.0%)", "stacky"] in run(*words).rows


@pytest.mark.parametrize(
    ("threshold", "status"),
    [
        ("24%", 1),
        ("25", 0),
        ("stack=63", 1),
        ("stack=64,shared=0", 0),
        ("stack=25%,10%", 0),
        ("added=0", 1),
        ("added=1,removed=0", 0),
    ],
)
def test_threshold(samples, run, threshold, status):
    words = [samples["grown.o"], "--against", samples["kernels.o"], "-arch", "80"]
    text = run(*words, "--threshold", threshold, status=status).out
    assert ("Over the threshold" in text) == bool(status)


def test_shrinking_passes_any_threshold(samples, run):
    text = run(samples["kernels.o"], "--against", samples["grown.o"], "--threshold", "0").out
    assert "-64 (-20.0%)" in text


def test_a_file_is_the_same_as_itself(samples, run):
    text = run(samples["stripped"], "--against", samples["app"], "--threshold", "0").out
    assert "0 added, 0 removed, 0 changed, 12 unchanged" in text


def test_a_threshold_with_nothing_to_measure_does_not_pass(samples, run, tmp_path):
    (only_ptx := tmp_path / "ptx").write_bytes(fatbin(ptx("k")))
    gate = ["--against", samples["kernels.o"], "--threshold"]
    for words in (
        [samples["grown.o"], "--kernel=stakcy"],
        [samples["grown.o"], "--arch=75"],
        [only_ptx],
    ):
        assert "has no machine code" in run(*words, *gate, "5%", status=2).err
    run(only_ptx, *gate, "removed=0", status=1)
