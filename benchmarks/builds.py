"""Time builds beside CMake + Ninja, `nvcc --threads`, sccache and Meson, and draw the chart.

    python benchmarks/builds.py [--cuda DIR] [--parts small large cold no-op scale] [--tools ...]

Needs the `bench` extra, sccache on PATH, and a toolkit in NVIDIA's standard layout, since the
peers cannot use the wheels. `cold` is kept for each toolkit. Times are kept in results.json, so a
part can be run again alone.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

import projects
import report

from scons_accel.binary.reader import read
from scons_accel.toolchain.cuda.toolkit import describe

NINE = [75, 80, 86, 87, 89, 90, 100, 110, 120]
JOBS = f"-j{len(os.sched_getaffinity(0))}"
RESULTS = Path(__file__).with_name("results.json")


class Builder:
    """One tool with one cache, building in any folder."""

    def __init__(self, tool: str, cuda: Path, scratch: Path) -> None:
        self.tool = tool
        self.configured: dict[Path, list[int]] = {}
        self.environ = {
            "PATH": f"{cuda}/bin:{sysconfig.get_path('scripts')}:{os.environ['PATH']}",
            "HOME": str(scratch),
            "CUDA_HOME": str(cuda),
            "SCONS_ACCEL_CACHE": str(scratch / "cache"),
            "SCCACHE_DIR": str(scratch / "sccache"),
            "SCCACHE_SERVER_UDS": str(scratch / "sccache.socket"),
        }

    def run(self, folder: Path, *argv: str) -> int:
        """Gives the peak memory in KiB."""
        with tempfile.TemporaryFile() as log:
            child = subprocess.Popen(argv, cwd=folder, env=self.environ, stdout=log, stderr=log)
            _, status, usage = os.wait4(child.pid, 0)
            child.returncode = os.waitstatus_to_exitcode(status)
            if child.returncode:
                log.seek(0)
                sys.exit(f"{' '.join(argv)} failed:\n{log.read().decode()}")
        return usage.ru_maxrss

    def measure(self, folder: Path, *argv: str) -> tuple[float, float]:
        """Seconds, and peak MiB."""
        began = time.perf_counter()
        memory = self.run(folder, *argv)
        return time.perf_counter() - began, memory / 1024

    def build(self, folder: Path, archs: list[int]) -> float:
        """Seconds, with the configure step if the folder or the architectures are new."""
        began = time.perf_counter()
        if self.tool == report.OURS:
            self.run(folder, "scons", JOBS, "gpu_archs=" + ",".join(map(str, archs)))
        else:
            if self.configured.get(folder) != archs:
                self.run(folder, *self.configure(archs))
                self.configured[folder] = archs
            self.run(folder, "ninja", "-C", "build", JOBS)
        return time.perf_counter() - began

    def configure(self, archs: list[int]) -> list[str]:
        if self.tool == "Meson":
            flags = [f"-gencode=arch=compute_{arch},code=sm_{arch}" for arch in archs]
            flags.append(f"-gencode=arch=compute_{archs[-1]},code=compute_{archs[-1]}")
            return ["meson", "setup", "--reconfigure", "build", f"-Dcuda_args={['-O2', *flags]}"]
        listed = ";".join([*(f"{arch}-real" for arch in archs[:-1]), str(archs[-1])])
        extra = {
            "CMake": [],
            "CMake --threads": ["-DCMAKE_CUDA_FLAGS=--threads=0"],
            "CMake sccache": [f"-DCMAKE_{x}_COMPILER_LAUNCHER=sccache" for x in ("CXX", "CUDA")],
        }[self.tool]
        return ["cmake", "-GNinja", "-Bbuild", f"-DCMAKE_CUDA_ARCHITECTURES={listed}", *extra]

    def stop(self, folder: Path) -> None:
        if self.tool in ("CMake sccache", "Meson"):  # Meson uses it unasked.
            self.run(folder, "sccache", "--stop-server")


def edit(path: Path, old: str, new: str) -> None:
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


def kernels(folder: Path) -> list:
    images = read(folder / "build/app").images
    return sorted((str(i.arch), k.name, k.registers or 0) for i in images for k in i.kernels)


def edit_loop(builder: Builder, scratch: Path, size: str) -> tuple[dict[str, float], list]:
    first, second = scratch / "first", scratch / "second"
    projects.write(first, size)
    source = first / projects.EDITED
    steps = [
        lambda: None,
        lambda: None,
        lambda: edit(first / "common.h", "#include", "// A comment.\n#include"),
        lambda: edit(source, "running", "now running"),
        lambda: edit(source, "SCALE 2", "SCALE 3"),
        lambda: edit(source, "SCALE 3", "SCALE 2"),
    ]
    times = []
    for step in steps:
        step()
        times.append(builder.build(first, NINE))
    times.append(builder.build(first, [*NINE, 121]))
    shutil.copytree(first, second, ignore=shutil.ignore_patterns("build", "*.o", ".*"))
    times.append(builder.build(second, [*NINE, 121]))
    return dict(zip(report.EDIT_LOOP, times, strict=True)), kernels(second)


def one_arch(builder: Builder, scratch: Path, size: str) -> tuple[dict[str, float], list]:
    projects.write(scratch / "one", size)
    return {report.ONE_ARCH: builder.build(scratch / "one", [90])}, kernels(scratch / "one")


def one_file(builder: Builder, scratch: Path, size: str) -> tuple[dict[str, float], list]:
    """One .cu file is all there is to build, and the peers are configured already."""
    folder = scratch / "file"
    projects.write(folder, size)
    for path in folder.glob("*.cu"):
        if path.name != projects.EDITED:
            path.unlink()
            edit(folder / "main.cpp", f"  {path.stem}(", "  // (")
            edit(folder / "CMakeLists.txt", f" {path.name}", "")
            edit(folder / "meson.build", f"'{path.name}'", "[]")
    if builder.tool != report.OURS:
        builder.run(folder, *builder.configure(NINE))
        builder.configured[folder] = NINE
    return {report.ONE_FILE: builder.build(folder, NINE)}, kernels(folder)


def compare(size: str, tools: list[str], cuda: Path, results: dict) -> None:
    for work in (one_file, one_arch, edit_loop)[size != "small" :]:
        made = {}
        for tool in tools:
            with tempfile.TemporaryDirectory() as name:
                builder = Builder(tool, cuda, Path(name))
                try:
                    times, made[tool] = work(builder, Path(name), size)
                finally:
                    builder.stop(Path(name))
            results.setdefault(size, {}).setdefault(tool, {}).update(times)
            print(size, tool, {step: round(t, 2) for step, t in times.items()}, file=sys.stderr)
            RESULTS.write_text(json.dumps(results, indent=1) + "\n")
        for tool in (tool for tool in made if made[tool] != made.get("CMake", made[tool])):
            message = f"{tool} and CMake made different kernels in {work.__name__} of {size}."
            sys.exit(message) if tool == report.OURS else print(message, file=sys.stderr)


def cold(tools: list[str], cuda: Path, results: dict) -> None:
    """The small project, for as many of the nine as the toolkit has. Medians of three."""
    toolkit = describe(str(cuda / "bin/nvcc"), os.environ, retry=True)
    archs = [arch for arch in NINE if str(arch) in map(str, toolkit.archs)]
    runs: dict[str, list[float]] = {tool: [] for tool in tools}
    for tool in tools * 3:
        with tempfile.TemporaryDirectory() as name:
            builder = Builder(tool, cuda, Path(name))
            projects.write(Path(name, "cold"), "small")
            try:
                runs[tool].append(builder.build(Path(name, "cold"), archs))
            finally:
                builder.stop(Path(name))
    times = {tool: statistics.median(seconds) for tool, seconds in runs.items()}
    results.setdefault("cold", {})[toolkit.version] = {"archs": len(archs), "times": times}
    RESULTS.write_text(json.dumps(results, indent=1) + "\n")


def no_op(cuda: Path, results: dict) -> None:
    """Plain SCons on .cpp files and the tool on .cu files take turns; medians of nine."""
    for count in (200, 2000):
        with tempfile.TemporaryDirectory() as name:
            builder = Builder(report.OURS, cuda, Path(name))
            runs: dict[str, list] = {"cpp": [], "cu": []}
            for suffix in runs:
                projects.write_many(Path(name, suffix), count, suffix)
                builder.run(Path(name, suffix), "scons", "gpu_archs=90", "prime=1")
            for _ in range(9):
                for suffix, measured in runs.items():
                    measured.append(
                        builder.measure(Path(name, suffix), "scons", "gpu_archs=90", "-q")
                    )
        results.setdefault("no-op", {})[str(count)] = {
            suffix: list(map(statistics.median, zip(*measured, strict=True)))
            for suffix, measured in runs.items()
        }
        RESULTS.write_text(json.dumps(results, indent=1) + "\n")


def scale(cuda: Path, results: dict) -> None:
    for targets in (125, 500):
        with tempfile.TemporaryDirectory() as name:
            builder = Builder(report.OURS, cuda, Path(name))
            projects.write_nested(Path(name, "nested"), targets)
            row = [
                figure
                for words in ([JOBS], ["-q"])
                for figure in builder.measure(Path(name, "nested"), "scons", "gpu_archs=90", *words)
            ]
        results.setdefault("scale", {})[str(targets)] = row
        RESULTS.write_text(json.dumps(results, indent=1) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cuda", type=Path, default=Path("/usr/local/cuda"))
    parser.add_argument("--parts", nargs="*", default=["small", "large", "cold", "no-op", "scale"])
    parser.add_argument("--tools", nargs="+", default=report.TOOLS, choices=report.TOOLS)
    options = parser.parse_args()
    results = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    for part in options.parts:
        if part in ("no-op", "scale"):
            (no_op if part == "no-op" else scale)(options.cuda, results)
        elif part == "cold":
            cold(options.tools, options.cuda, results)
        else:
            compare(part, options.tools, options.cuda, results)
    print(report.tables(results))
    report.chart(results, RESULTS.parent.parent / "docs/builds.svg")


if __name__ == "__main__":
    main()
