"""The libraries that a program needs, by the headers that it includes and the names it uses."""

import re
from collections.abc import Collection

from scons_accel.toolchain.cuda import libraries, separate_libraries

_LIBRARIES_OF_HEADER = {
    r"cublas(_v2|Xt)?\.h": ["cublas"],
    r"cublasLt\.h": ["cublasLt"],
    r"cufft(Xt)?\.h": ["cufft"],
    r"cufftw\.h": ["cufftw"],
    r"curand\.h": ["curand"],
    r"cusparse(_v2)?\.h": ["cusparse"],
    r"cusolver(Dn|Sp|Rf)\.h": ["cusolver"],
    r"cufile\.h": ["cufile"],
    r"cupti\.h": ["cupti"],
    r"npp[is]?\.h": libraries.NPP,
    r"nvjpeg\.h": ["nvjpeg"],
    r"nvrtc\.h": ["nvrtc"],
    r"nvJitLink\.h": ["nvJitLink"],
    r"nvFatbin\.h": ["nvfatbin"],
    r"nvPTXCompiler\.h": ["nvptxcompiler_static"],
    r"nvvm\.h": ["nvvm"],
    r"nvml\.h": ["nvidia-ml"],
    r"(CL|OpenCL)/.*": ["OpenCL"],
    r"pthread\.h": ["pthread"],
}
# cuComplex.h has inline functions that are named like the driver's: cuCadd, cuConj.
_COMPLEX = re.compile(r"cuC(?:add|sub|mul|div|abs|fma|real|imag|onj|omplex)|cu(?:Float|Double)")
CUFFT_CALLBACK = "cufftXtSetCallback"
"""Only libcufft_static has these callbacks. The shared library fails at run time."""
CUFFT_LTO_CALLBACK = "cufftXtSetJITCallback"
"""The shared library takes these, as LTO-IR in a fatbin."""


def of_header(header: str) -> list[str]:
    if separate := separate_libraries.library_of_header(header):
        return [separate]
    return next((v for k, v in _LIBRARIES_OF_HEADER.items() if re.fullmatch(k, header)), [])


def needed(headers: Collection[str], names: Collection[str]) -> list[str]:
    """`names` are those that the program uses and does not define."""
    libs = list(dict.fromkeys(lib for header in sorted(headers) for lib in of_header(header)))
    if CUFFT_CALLBACK in names:
        libs = [*(lib for lib in libs if lib != "cufft"), "cufft_static"]
    # Much code includes cuda.h and calls only the runtime. It should start without a driver.
    if any(header in headers for header in libraries.DRIVER_HEADERS["cuda"]) and any(
        libraries.library_of(name) == "cuda" and not _COMPLEX.match(name)
        for name in names
        if name.startswith("cu")
    ):
        libs.append("cuda")
    return libs
