"""A quick scan of one source's raw text. It takes every `#if` branch, so it only ever adds work."""

import os
import re
from typing import NamedTuple

from scons_accel.source import c_source
from scons_accel.source.fortran import scan
from scons_accel.source.fortran.statements import Form
from scons_accel.source.suffixes import is_fixed_form, language_of
from scons_accel.system.files import read_text

_MAIN = re.compile(r"\b(?:int|auto)\s+main\s*\([^;{]*\{|^main\s*\(", re.MULTILINE)
_PROGRAM = re.compile(r"^[ \t]*program[ \t]+\w", re.MULTILINE | re.IGNORECASE)
_FORTRAN_CPP = re.compile(r"^#[ \t]*(?:if|define|include)", re.MULTILINE)
_OPENMP = re.compile(r"^[ \t]*(#[ \t]*pragma[ \t]+omp|[!c]\$omp)\b", re.MULTILINE | re.IGNORECASE)
_DEVICE_FUNCTION = re.compile(r"__device__[^;{}()=]*?(\w+)\s*\([^;{}()]*\)\s*(?:const\s*)?([;{:])")
_METHOD = re.compile(r"::\s*(\w+)\s*\([^;{}()]*\)\s*(?:const\s*)?[{:]")
_EXTERN_VARIABLE = re.compile(r"\bextern\s+__(?:device|constant)__[^;(]*;")
_KERNEL_START = re.compile(r"__global__[^;{]*\{")


class Source(NamedTuple):
    includes: tuple[c_source.Include, ...]
    may_have_main: bool
    openmp: bool
    needs_cpp: bool = False
    """Fortran with lines for the preprocessor."""
    probed: frozenset[str] = frozenset()
    """The headers that it may test with `__has_include`."""
    declared: frozenset[str] = frozenset()
    defined: frozenset[str] = frozenset()
    """Device functions."""
    needs_rdc: bool = False
    device_lambda: bool = False


def directives(path: str) -> frozenset[str]:
    """The kinds that it seems to have."""
    text = read_text(path) if os.path.isfile(path) else ""
    if language_of(path) == "fortran":
        return frozenset(scan.directives(text, Form(is_fixed_form(path))))
    return c_source.read_facts(text).directives


def read(path: str) -> Source:
    text = read_text(path)
    openmp = bool(_OPENMP.search(text))
    if language_of(path) == "fortran":
        includes = tuple(c_source.Include('"', name) for name in scan.includes(text))
        needs_cpp = bool(_FORTRAN_CPP.search(text))
        return Source(includes, bool(_PROGRAM.search(text)), openmp, needs_cpp)
    code = c_source.without_comments(c_source.join_lines(text))
    functions = _DEVICE_FUNCTION.findall(code)
    defined = {name for name, end in functions if end != ";"} | set(_METHOD.findall(code))
    probed = c_source.probed_names(code) if "__has_include" in code else ()
    return Source(
        c_source.read_includes(code)[0],
        bool(_MAIN.search(code)),
        openmp,
        probed=frozenset(header.name for header in probed),
        declared=frozenset(name for name, end in functions if end == ";"),
        defined=frozenset(defined),
        needs_rdc=_launches_from_kernel(code) or bool(_EXTERN_VARIABLE.search(code)),
        device_lambda=bool(re.search(r"\]\s*(__host__\s+)?__device__", code)),
    )


def _launches_from_kernel(code: str) -> bool:
    for kernel in _KERNEL_START.finditer(code):
        depth = 1
        for token in re.finditer(r"[{}]|<<<", code[kernel.end() :]):
            if token[0] == "<<<":
                return True
            depth += 1 if token[0] == "{" else -1
            if not depth:
                break
    return False
