"""Telling a compiler by its name, since it need not be installed."""

import functools
import os
import re
import shutil
from typing import NamedTuple

from scons_accel.toolchain.cuda import toolkit_search
from scons_accel.toolchain.cuda.toolkit import Toolkit
from scons_accel.toolchain.offload.families import banner
from scons_accel.toolchain.offload.nvhpc import Nvhpc
from scons_accel.toolchain.offload.pgi import Pgi

_NVC, _NVCXX, _NVFORTRAN = (
    f"{re.escape(new)}|{re.escape(old)}"
    for new, old in zip(Nvhpc.programs, Pgi.programs, strict=True)
)
# Patterns for each family's C, C++ and Fortran compilers.
_NAMES = {
    "nvcc": ("", "nvcc|nvcc_wrapper", ""),
    "gcc": ("gcc|cc", r"g\+\+|c\+\+", "gfortran|f77|f95"),
    "nvhpc": (_NVC, f"{_NVCXX}|pgCC", f"{_NVFORTRAN}|pgf(77|90|95)"),
    "mpi": ("mpii?cc", r"mpi(cxx|c\+\+|CC|icpc)", "mpi(f77|f90|f08|i?fort)"),
    "other": ("clang|icc|icx|xlc", r"clang\+\+|icpc|icpx|CC|xlC", "flang|ifort|ifx|ftn|xlf(90)?"),
}
STAND_INS = (
    *Nvhpc.programs,
    *Pgi.programs,
    *"nvcc pgf90 gfortran mpicc mpicxx mpif90 mpifort".split(),
)


class Driver(NamedTuple):
    command: str
    family: str
    language: str

    @property
    def installed(self) -> bool:
        return shutil.which(self.command) is not None

    @property
    def runs_nvhpc(self) -> bool:
        """Whether one of NVIDIA's HPC compilers will get the flags, perhaps behind a wrapper."""
        if not self.installed or self.family in ("gcc", "nvcc"):
            return False
        if self.family == "nvhpc":
            return True
        compiler = banner((self.command,), os.environ)
        return compiler is not None and isinstance(compiler.family, Nvhpc)

    @property
    def setting(self) -> str:
        """Its value for CC, CXX or FORTRAN; empty where SCons's own choice serves."""
        name = os.path.basename(self.command)
        if self.family == "nvcc" or not (self.installed or self.family == "mpi" or name == "ftn"):
            return ""
        if self.installed and _real(name) != _real(self.command):
            return self.command
        return "" if re.fullmatch("|".join(_NAMES["gcc"]), name) else name

    @property
    def other_nvcc(self) -> str:
        """Its value for NVCC, if it is installed and the build would find another toolkit."""
        if os.path.basename(self.command) != "nvcc" or not os.path.isabs(self.command):
            return ""
        usual = toolkit()
        names = (usual.nvcc, f"{usual.root}/bin/nvcc") if usual else ()
        is_usual = _real(self.command) in map(_real, names)
        return self.command if self.installed and not is_usual else ""


def _real(command: str) -> str:
    path = shutil.which(command)
    return os.path.realpath(path) if path else ""


def identify(command: str) -> Driver | None:
    name = os.path.basename(command)
    for family, patterns in _NAMES.items():
        for language, pattern in zip(("c", "c++", "fortran"), patterns, strict=True):
            if pattern and re.fullmatch(rf"(\w+-linux-\w+-)?({pattern})(-[\d.]+)?", name):
                return Driver(command, family, language)
    return None


@functools.cache
def toolkit() -> Toolkit | None:
    """The CUDA toolkit that a build would use."""
    wanted = toolkit_search.Wanted(toolkit_search.named_by_shell(os.environ))
    chosen = toolkit_search.search(wanted, os.environ).chosen
    return chosen.toolkit if chosen else None
