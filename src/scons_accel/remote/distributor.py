"""`scons distribute=slurm`: which commands go to the nodes of the allocation."""

import itertools
import os
import re
import threading
from collections.abc import Callable, Mapping, Sequence

from scons_accel import lazy
from scons_accel.cluster.slurm import allocation
from scons_accel.remote import headers, worker
from scons_accel.remote.pool import Pool
from scons_accel.source.nvcc_options import with_flag_variables
from scons_accel.source.suffixes import language_of
from scons_accel.stages.job import Job, Result
from scons_accel.system.programs import which
from scons_accel.system.slots import Slots
from scons_accel.toolchain.host import is_mpi_wrapper, programs_in
from scons_accel.toolchain.offload import families

# C or Fortran of this size compiles in less than a step takes to start. C++ seldom does.
_SMALL_BYTES = 4096
_FOR_THIS_CPU = re.compile(r"(^|[ ,=])(-(m(arch|tune|cpu)|tp)[= ]native|-xHost|-fast)\b", re.I)
_FOR_THIS_GPU = re.compile(r"(arch|architecture)[= ]native|ccnative")
# Stands for the system's development files, also for Fortran, whose compilers list no headers.
_LIBC = "/usr/include/features.h"


class Distributor:
    """It takes slots itself, so a caller must not hold one."""

    def __init__(self, held: allocation.Allocation, slots: Callable[[], Slots]) -> None:
        self._allocation, self._slots = held, slots
        self._lock = threading.Lock()
        self._made: Pool | None = None

    def _pool(self) -> Pool:
        """Made at first use: a build with nothing to do asks Slurm nothing."""
        with self._lock:
            if not self._made:
                self._made = Pool(self._allocation, os.environ, self._slots())
            return self._made

    def close(self) -> None:
        if self._made:
            self._made.close()

    def nvcc(self, job: Job) -> Result:
        return self._run(job, [job.host.path], lambda slots: lazy.stages.run(job, slots))

    def command(
        self, argv: Sequence[str] | None, environ: dict[str, str], spawn: Callable[[], int]
    ) -> tuple[int, bytes]:
        """Any command of the build. `argv` is None if only `spawn` can run it."""

        def here(slots: Slots) -> Result:
            with slots.held():
                return Result(spawn(), b"")

        return self._run(worker.Command(argv or [], environ), [], here)[:2]

    def _run(
        self, work: Job | worker.Command, programs: list[str], here: Callable[[Slots], Result]
    ) -> Result:
        files = _source_and_object(work.argv)
        compiler = files and which(work.argv[0], work.environ)
        line = " ".join(with_flag_variables(work.argv, work.environ))
        if not files or not compiler or _FOR_THIS_GPU.search(line):
            return self._pool().here(here)
        source, output = files
        same = [source, compiler, *programs, *_helpers(work.environ), _LIBC]
        if is_for_this_cpu(line, work.environ):
            same.append(worker.CPU)
        expected = {what: worker.fingerprint(what) for what in same}
        listed = source if headers.can_be_listed(work.argv, source) else ""
        order = worker.Order(work, os.getcwd(), expected, listed)
        small = language_of(source) in ("c", "fortran") and os.path.getsize(source) < _SMALL_BYTES
        return self._pool().anywhere(order, output, here, small=small)


def is_for_this_cpu(line: str, environ: Mapping[str, str]) -> bool:
    """By a flag, or by the default of a compiler that the command names, or that MPI's hides."""
    words = re.split("[ =]", line)
    named = [
        *programs_in(line.split())[:1],
        *(b for a, b in itertools.pairwise(words) if a == "-ccbin"),
    ]
    wrappers = (word for word in named if is_mpi_wrapper([word]))
    banners = filter(None, (families.banner((word,), environ) for word in wrappers))
    names = set(map(os.path.basename, [*words, *(banner.program for banner in banners)]))
    return bool(_FOR_THIS_CPU.search(line)) or any(
        family.cpu_flag and family.cpu_flag not in words
        for family in families.FAMILIES.values()
        if names & {*family.programs, *family.other_programs}
    )


def _source_and_object(argv: Sequence[str]) -> tuple[str, str] | None:
    """The files of a command that compiles one source."""
    if not {"-c", "-dc", "-ptx", "-cubin", "-fatbin"} & {*argv} or "-o" not in argv[:-1]:
        return None
    sources = [word for word in argv[1:] if language_of(word) and os.path.isfile(word)]
    return (sources[0], argv[argv.index("-o") + 1]) if len(sources) == 1 else None


def _helpers(environ: Mapping[str, str]) -> list[str]:
    """What a wrapper such as mpicc, or the compiler itself, is likely to run."""
    return [path for name in ("gcc", "as") if (path := which(name, environ))]
