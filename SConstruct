"""Builds the examples into build/. Each also builds alone, in its own folder."""

import importlib.util
import os
import shutil
import sys

Environment(tools=["default", "accel"])  # Puts scons_accel on Python's path.
from scons_accel.toolchain import opencl  # noqa: E402

has_opencl = opencl.find_headers(os.environ) and opencl.find_loader(os.environ)
has_fortran = any(map(shutil.which, ["gfortran", "nvfortran", "pgfortran", "ftn"]))
has_nanobind = importlib.util.find_spec("nanobind")
# Each example, with what it needs beyond g++ and CUDA if that is missing here.
missing = {
    "saxpy": None,
    "saxpy_openacc": None,
    "saxpy_textbook": None,
    "interop": None,
    "openmp_target": None,
    "device_library": None,
    "fortran_cublas": None if has_fortran else "a Fortran compiler (gfortran)",
    "mpi_cuda": None if shutil.which("mpicc") else "MPI (mpicc)",
    "opencl": None if has_opencl else "OpenCL's headers and loader",
    "python_extension": None if has_nanobind else "nanobind (pip install nanobind)",
}

for name, needs in missing.items():
    if needs:
        print(f"scons: Leaving out build/{name}, which needs {needs}.", file=sys.stderr)
    else:
        script = f"example_projects/{name}/SConstruct"
        SConscript(script, variant_dir=f"build/obj/{name}", duplicate=False)

# The README's example names no folder outside its own.
Install("build", "build/obj/saxpy/build/saxpy")
Default("build/saxpy", "build")
