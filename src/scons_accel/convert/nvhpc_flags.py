"""What GCC calls the flags of NVIDIA's HPC compilers and PGI's."""

import re

from scons_accel.convert.drivers import Driver

# An empty counterpart means that GCC does so unasked, or that the flag only prints something.
_ANY_LANGUAGE = {
    r"-fast|-fastsse|-O4": "-O3",
    r"-mp(=.*)?": "-fopenmp",
    r"-c99": "-std=gnu99",
    r"-c11": "-std=gnu11",
    r"-gopt": "-g",
    r"-tp=(native|host)": "-march=native",
    r"-M?nofma": "-ffp-contract=off",
    r"-Munroll": "-funroll-loops",
    r"-Mnounroll": "-fno-unroll-loops",
    r"-Mvect(=(simd|sse))?": "-ftree-vectorize",
    r"-Mnovect": "-fno-tree-vectorize",
    r"-Minline": "-finline-functions",
    r"-Mframe": "-fno-omit-frame-pointer",
    r"-M(no|neg)?info(rm)?(=.*)?|-Mlist|-Kieee|-Mfma|-Mlarge_arrays|-Mnomain|-nomp": "",
}
_FORTRAN = {
    r"-Mpreprocess": "-cpp",
    r"-Mfree(form)?": "-ffree-form",
    r"-Mfixed|-Mnofree(form)?": "-ffixed-form",
    r"-Mextend": "-ffixed-line-length-132",
    r"-M?r8": "-fdefault-real-8 -fdefault-double-8",
    r"-M?i8": "-fdefault-integer-8",
    r"-Mbounds": "-fcheck=bounds",
    r"-Mchkptr": "-fcheck=pointer",
    r"-Mbackslash": "-fno-backslash",  # The two vendors' names have opposite senses.
    r"-Mnobackslash": "-fbackslash",
    r"-M?byteswapio": "-fconvert=swap",
    r"-Mrecursive": "-frecursive",
    r"-Msave": "-fno-automatic",
    r"-Mdclchk": "-fimplicit-none",
    r"-Mcray(=pointer)?": "-fcray-pointer",
    r"-Mdlines": "-fd-lines-as-code",
    r"-Mstandard": "-pedantic",
    r"-Mstack_arrays": "-fstack-arrays",
    r"-Mnostack_arrays": "-fno-stack-arrays",
    r"-Msecond_underscore": "-fsecond-underscore",
    r"-Mallocatable=95": "-fno-realloc-lhs",
    r"-Minit-real=snan": "-finit-real=snan",
    r"-traceback": "-fbacktrace",
    r"-[ri]4|-Mallocatable=03|-Mno(r8|save|bounds|dclchk|dlines|recursive|second_underscore)": "",
}
_TRAPS = {
    "fp": "invalid,zero,overflow",
    "inv": "invalid",
    "divz": "zero",
    "ovf": "overflow",
    "unf": "underflow",
    "inexact": "inexact",
    "denorm": "denormal",
}
_NVHPC_ONLY = re.compile(r"-(M[a-z]|K[a-z]|tp=|stdpar|traceback|byteswapio|[a-z+0-9]+libs$).*")


def for_gcc(flag: str, driver: Driver) -> list[str] | None:
    """None for a flag of NVIDIA's that has no counterpart. Any other flag is returned as it is."""
    if driver.family == "other" and driver.installed:
        return [flag]  # Intel's compilers share some of the names.
    table = _ANY_LANGUAGE
    if driver.language == "fortran":
        table = table | _FORTRAN
        if flag == "-C" and driver.family == "nvhpc":
            flag = "-Mbounds"
        traps = flag.removeprefix("-Ktrap=").split(",")
        if flag.startswith("-Ktrap=") and all(trap in _TRAPS for trap in traps):
            return ["-ffpe-trap=" + ",".join(_TRAPS[trap] for trap in traps)]
    for pattern, counterpart in table.items():
        if re.fullmatch(pattern, flag):
            return counterpart.split()
    return None if _NVHPC_ONLY.fullmatch(flag) else [flag]
