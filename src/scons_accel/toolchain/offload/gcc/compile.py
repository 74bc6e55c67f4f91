"""Running GCC on a file with directives: the repairs, the compile, and what it says of loops."""

import os
import re
import shlex
from collections.abc import Callable, Iterator
from pathlib import Path

from scons_accel.errors import AccelError
from scons_accel.system.files import overwrite_in_place
from scons_accel.system.messages import show
from scons_accel.toolchain.offload.family import Compiled, CompileStep, CudaHostText
from scons_accel.toolchain.offload.gcc.scratch_copy import CCopy, FortranCopy, read_cuda
from scons_accel.toolchain.offload.remarks import Remark, loop_remark, one_thread_remark
from scons_accel.toolchain.offload.repairs import repair
from scons_accel.toolchain.offload.repairs.repair import Repaired
from scons_accel.toolchain.offload.repairs.tree import Unit

# saxpy.c:7:9: optimized: assigned OpenACC gang vector loop parallelism
_ASSIGNED = re.compile(
    r"^(.+?):(\d+):\d+: \w+: assigned OpenACC (.+) loop parallelism", re.MULTILINE
)


def run(step: CompileStep) -> Compiled:
    copy = FortranCopy(step, step.fortran) if step.fortran else CCopy(step)
    repaired, remarks = _checked(
        copy.read, step.source, "" if step.repairs else "ACC_REPAIR is off"
    )
    groups = list(repair.edits(repaired, copy.edit))
    words = copy.words_for(repaired) if step.repairs else None
    # GCC records this name in the object, so it is the same in each build.
    info = Path(step.target).with_name(f".{os.path.basename(step.target)}.loops")
    info.unlink(missing_ok=True)
    try:
        status = step.run([*(words or step.words), shlex.quote(f"-fopt-info-omp-optimized={info}")])
        report = os.fsdecode(_contents(info))
    finally:
        info.unlink(missing_ok=True)
    if status and words:
        show(
            f"{step.source} was compiled with repaired directives. If the error is not in your"
            " own text: scons acc_repair=off\n"
        )
    if status:
        return Compiled(status)
    _forget_openmp(step.target)
    return Compiled(0, [*remarks, *_loop_remarks(report, repaired)], groups)


def check_cuda(text: CudaHostText) -> list[Remark]:
    """nvcc runs GCC itself, on a text of its own making, so the repairs can only be asked for."""
    return _checked(lambda: read_cuda(text), text.source, "CUDA files are not repaired")[1]


def _checked(read: Callable[[], Unit], source: str, why_not: str) -> tuple[Repaired, list[Remark]]:
    """`why_not` is empty if the repairs will be compiled. Raises if the result would be wrong."""
    try:
        repaired = repair.repair(read())
    except RecursionError:
        text = "this file is nested too deeply to be checked, so it needs all its OpenACC clauses."
        repaired = repair.repair(Unit([], [], remarks=[Remark(source, 1, text, warning=True)]))
    _refuse(repaired, source, why_not)
    wording = f"{why_not}. A repair would have {{}}." if why_not else "repair: {}"
    repairs = [
        each._replace(text=wording.format(each.text), warning=bool(why_not))
        for each in repaired.unit.repairs
    ]
    return repaired, [*repaired.unit.remarks, *repairs]


def _refuse(repaired: Repaired, source: str, why_not: str) -> None:
    errors = [*repaired.unit.errors]
    if why_not:
        wrong = f"this loop would give a wrong result, and {why_not}. A repair would have"
        errors += [each._replace(text=f"{wrong} {each.text}.") for each in repaired.vital]
    if errors:
        lines = (f"{file}:{line}: error: {text}" for file, line, text, _ in sorted(set(errors)))
        show("".join(f"{line}\n" for line in lines))
        raise AccelError(f"GCC cannot build the OpenACC code of {source} to give the right result.")


def _loop_remarks(report: str, repaired: Repaired) -> Iterator[Remark]:
    """GCC does find some kernels loops to be parallel by itself."""
    loops = [(file, int(line), levels) for file, line, levels in _ASSIGNED.findall(report)]
    yield from (loop_remark(*loop) for loop in loops)
    parallel = {(file, line) for file, line, levels in loops if levels != "seq"}
    for region, reason in repaired.serial.items():
        file, line = region.directive.place[:2]
        starts = (each.place[:2] for each in region.walk() if each.place)
        if parallel.isdisjoint(starts):
            yield one_thread_remark(file, line, reason)


def _forget_openmp(path: str) -> None:
    """The link replays an object's options, and mkoffload refuses -fopenmp beside -fopenacc.

    OpenMP on the host has been compiled already. An object that offloads with both is left for
    the link to refuse.
    """
    if b"GOMP_target" not in _contents(Path(path)):
        overwrite_in_place(path, b"'-fopenmp'", b"")


def _contents(path: Path) -> bytes:
    """GCC may write no report, and another build of this tree may have removed the file."""
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""
