"""`scons-accel doctor`: what was found, what was chosen and why, and what really links.

It has SCons build small programs in a scratch folder, so that its answers are those of a build.
"""

import argparse
import json
import os
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import scons_accel
from scons_accel import arch
from scons_accel.errors import AccelError, did_you_mean
from scons_accel.stages.certificates import spelled
from scons_accel.system.process import Reply, ask
from scons_accel.toolchain import samples
from scons_accel.toolchain.cuda.toolkit_search import version_test

_SETTINGS = ("cuda_home", "cuda_version", "nvcc", "gpu_archs", "modules", "acc_compiler")
_HEADER = """\
import sys
sys.path.append({package!r})
import scons_accel
env = Environment(tools=['default', scons_accel.generate])
"""
_SURVEY = """\
import json
from scons_accel.plan import sharing, survey
from scons_accel.tool.settings import read_settings
settings = read_settings(env)
with open('survey.json', 'w') as file:
    json.dump({**survey.survey(settings), 'sharing': sharing.status(settings)}, file)
"""
# Each program's file, its text, and the keywords of its Program.
_CHECKS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "CUDA": ("check.cu", samples.CUDA, {}),
    "cuBLAS": ("check.cpp", samples.using("cublas"), {"LIBS": ["cublas"]}),
    "cuFFT": ("check.cpp", samples.using("cufft"), {"LIBS": ["cufft"]}),
    "OpenACC offload": ("check.c", samples.OPENACC, {"ACC_TARGET": "gpu"}),
    "OpenMP offload": ("check.c", samples.OPENMP, {"ACC_TARGET": "gpu"}),
    "OpenCL": ("check.c", samples.OPENCL, {"LIBS": ["OpenCL"]}),
}
_GET_OPENCL = "To get it without root: conda install -c conda-forge opencl-headers ocl-icd"
_NEED_TOOLKIT = ("CUDA", "cuBLAS", "cuFFT")


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="scons-accel doctor",
        description="Show the toolchains found here, what links, and how to get the rest.",
        epilog="It exits 0 if a GPU program of any kind links, and 1 if none does.",
    )
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument(
        "settings", nargs="*", metavar="NAME=VALUE", help=f"as for scons: {', '.join(_SETTINGS)}"
    )
    options = parser.parse_intermixed_args(argv)
    report = examine([setting(word, _SETTINGS, "doctor") for word in options.settings])
    print(json.dumps(report, indent=2) if options.json else "\n".join(_lines(report)))
    return 0 if any(check["links"] for check in report["checks"].values()) else 1


def setting(word: str, known: Sequence[str], command: str) -> str:
    """NAME=VALUE from the command line, checked, and with a path made absolute."""
    name, _, value = word.partition("=")
    if name not in known or not value:
        raise AccelError(
            f"{word!r} is not a setting. {did_you_mean(name, known)}".rstrip(),
            f"For example: scons-accel {command} cuda_home=/usr/local/cuda",
        )
    if name == "cuda_version":  # These two raise for a value that they cannot read.
        version_test(value)
    elif name == "gpu_archs":
        arch.resolve(arch.split_words(value), supported=(), native=lambda: ())
    is_path = name in ("cuda_home", "nvcc", "acc_compiler") and os.path.exists(value)
    return f"{name}={os.path.abspath(value)}" if is_path else word


def examine(settings: Sequence[str]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory(prefix="scons-accel-doctor-") as folder:
        reply = _scons(Path(folder), _SURVEY, ["--config=force", *settings])
        if reply.status:
            raise AccelError(f"SCons fails here: {_complaint(reply)}")
        report: dict[str, Any] = json.loads(Path(folder, "survey.json").read_bytes())
        lowest = report["cuda"].pop("lowest_arch", None)
        archs = report["architectures"].get("archs", [lowest])[-1] or "80"

        def check(name: str) -> dict[str, Any]:
            if name in _NEED_TOOLKIT and not lowest:
                return {"links": False, "error": "It needs a CUDA toolkit."}
            file, text, keywords = _CHECKS[name]
            (place := Path(folder, name.split()[0])).mkdir()
            (place / file).write_text(text)
            built = _scons(
                place, f"env.Program({file!r}, **{keywords!r})", [f"gpu_archs={archs}", *settings]
            )
            if not built.status:
                return {"links": True}
            error = _complaint(built)
            unadvised = name == "OpenCL" and "install" not in error
            return {"links": False, "error": f"{error}\n{_GET_OPENCL}" if unadvised else error}

        with ThreadPoolExecutor() as pool:
            report["checks"] = dict(zip(_CHECKS, pool.map(check, _CHECKS), strict=True))
    return report


def _scons(folder: Path, body: str, words: Sequence[str]) -> Reply:
    package = str(Path(scons_accel.__file__).parent.parent)
    (folder / "SConstruct").write_text(_HEADER.format(package=package) + body, encoding="utf-8")
    environ = {name: value for name, value in os.environ.items() if name != "SCONSFLAGS"}
    scons = [sys.executable, "-m", "SCons", "-s", "--no-site-dir", "--cache-disable"]
    return ask([*scons, "-C", str(folder), *words], environ, timeout=300)


def _complaint(reply: Reply) -> str:
    """The tool's own error with its advice, if there is one, and otherwise the compiler's."""
    match = re.search(r"(?s)scons: \*\*\* (?:\[[^\]]*\] )?(?:UserError ?: )?(.*)", reply.err)
    return match[1].strip() if match and not re.match(r"Error \d", match[1]) else reply.complaint


def _lines(report: dict[str, Any]) -> Iterator[str]:
    sections = {
        "CUDA toolkits": ("cuda", _toolkits),
        "Host compilers for CUDA": ("host", _compilers),
        "GPU architectures": ("architectures", _architectures),
        "Sharing PTX between architectures": ("sharing", _sharing),
        "Driver": ("driver", _driver),
        "OpenACC": ("openacc", _offload),
        "OpenMP target": ("openmp", _offload),
        "OpenCL": ("opencl", _opencl),
        "Modules": ("modules", _modules),
        "What links": ("checks", _checks),
    }
    shown = set()
    for title, (key, show) in sections.items():
        part = report[key]
        lines = [*show(part), *part.get("warnings", ())]
        if (error := part.get("error")) and error not in shown:
            shown.add(error)
            lines.append(error)
        if lines:
            yield title
            yield from (f"  {line}" for text in lines for line in text.splitlines())
            yield ""


def _mark(row: dict[str, Any]) -> str:
    return "*" if row["chosen"] else " "


def _indented(text: str) -> Iterator[str]:
    return (f"    {line}" for line in text.splitlines())


def _toolkits(part: dict[str, Any]) -> Iterator[str]:
    for row in part.get("candidates", ()):
        yield f"{_mark(row)} {row['version'] or 'unusable'}  {row['nvcc']}, {row['origin']}"
        yield from _indented(f"{'Chosen' if row['chosen'] else 'Not chosen'}: {row['reason']}")


def _compilers(part: dict[str, Any]) -> Iterator[str]:
    for row in part.get("candidates", ()):
        yield f"{_mark(row)} {row['name']} {row['version'] or ''}".rstrip() + f": {row['reason']}"


def _architectures(part: dict[str, Any]) -> Iterator[str]:
    if part.get("description"):
        yield part["description"]


def _sharing(part: dict[str, Any]) -> Iterator[str]:
    if part["on"]:
        yield f"On, within each family: {'; '.join(map(spelled, part['families']))}"
    else:
        yield f"Off. {part['reason']}"
    if part["certificate"]:
        yield f"Certificate: {part['certificate']}, from {part['kernels']} kernels"
    if part.get("left_out"):
        yield f"Not for code that calls: {' '.join(part['left_out'])}"


def _driver(part: dict[str, Any]) -> Iterator[str]:
    for name, number in dict.fromkeys((gpu["name"], gpu["arch"]) for gpu in part["gpus"]):
        yield f"{name} (sm_{number}), driver {part['version']}"
    if not part["gpus"]:
        yield "This machine shows no GPU. Building needs none."
        if "needs" in part:
            yield f"The nodes that run the program need {part['needs']} or later."
            yield "To check one: srun --gres=gpu:1 scons-accel doctor"
    elif part.get("new_enough_for_ptx"):
        yield "It is new enough for the toolkit."
    elif part.get("new_enough"):
        yield f"It runs the toolkit's machine code, but its PTX needs {part['ptx_needs']}."
        yield "Build for each GPU that will be used: scons gpu_archs=..."


def _offload(part: dict[str, Any]) -> Iterator[str]:
    yield from _compilers(part)
    if "target" in part:
        yield f"Target: {part['target']}"


def _opencl(part: dict[str, Any]) -> Iterator[str]:
    if "error" not in part:
        for name in ("headers", "loader", "checker"):
            yield f"{name}: {part[name] or 'none'}"
        yield f"drivers: {', '.join(part['drivers']) or 'none on this machine'}"


def _modules(part: dict[str, Any]) -> Iterator[str]:
    if part["command"] and "loaded" in part:
        yield f"{part['command']}; loaded: {', '.join(part['loaded']) or 'none'}"


def _checks(part: dict[str, Any]) -> Iterator[str]:
    for name, check in part.items():
        yield f"{name:<16} {'yes' if check['links'] else 'NO'}"
        yield from _indented(check.get("error", ""))
