"""The construction variables that make SCons link a target as a command does."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from scons_accel.convert.invocation import Invocation
from scons_accel.convert.model import (
    COMPILER_VARIABLES,
    Compile,
    LibraryFile,
    Target,
    Variables,
    strings,
)
from scons_accel.convert.paths import file_in_flag, is_implied_folder
from scons_accel.plan import runpath
from scons_accel.source.link_line import library_name
from scons_accel.source.nvcc_options import parse_options
from scons_accel.toolchain.cuda import libraries


def describe(call: Invocation, target: Target, built: Mapping[str, Target]) -> None:
    """Give the target its settings. `built` are the targets before it."""
    archives = _archives(call, built)
    archived = [s for path in archives if path in built for s in built[path].compiles]
    compiles = target.compiles + [step for step in archived if step.language == "cuda"]
    entries = list(call.link.libraries)
    if call.driver.family == "nvcc" and len(archives) > 1:
        # nvcc puts all its inputs in one group, so that their order does not matter.
        entries = [e for e in entries if not re.fullmatch(r"-Wl,--(start|end)-group", str(e))]
        entries = ["-Wl,--start-group", *entries, "-Wl,--end-group"]
    target.summary = _summary(call)
    is_runtime_shared = call.gpu.shared_runtime or (
        call.link.has_shared_runtime and call.driver.family != "nvcc"
    )
    flags = [*(word for flag in call.link_flags for word in flag), *call.link.flags]
    parts = (part for flag in flags for part in flag.split(","))
    target.also_reads = [file for part in parts if (file := file_in_flag(part, call.path.top))]
    target.settings = {
        "LIBS": (*entries, *_implied_libraries(call, compiles)),
        "RPATH": tuple(dict.fromkeys(call.link.rpath)),
        "LINKFLAGS": tuple(flags),
        "CUDA_RUNTIME": "shared" if is_runtime_shared else "",
        "LINK": _wrapper(call, compiles),
        **device_link_settings(call),
    }
    if call.link.soname:
        target.settings["SONAME"] = call.link.soname
    if call.library_folders and any(isinstance(name, str) for name in entries):
        target.settings["LIBPATH"] = tuple(call.library_folders)


def device_link_settings(call: Invocation) -> Variables:
    options = [o for o in parse_options(call.gpu.nvcc_flags) if o.name == "nvlink-options"]
    words = tuple(word for option in options for word in option.words)
    return {"NVCCLINKFLAGS": words} if words else {}


def _archives(call: Invocation, built: Mapping[str, Target]) -> list[str]:
    paths = []
    for entry in call.link.libraries:
        if isinstance(entry, LibraryFile):
            paths.append(entry.path)
        elif not libraries.known(entry):
            paths += [os.path.normpath(f"{folder}/lib{entry}.a") for folder in call.library_folders]
    return [
        path
        for path in dict.fromkeys(paths)
        if path.endswith(".a") and (path in built or Path(call.path.top, path).exists())
    ]


def _implied_libraries(call: Invocation, compiles: list[Compile]) -> list[str]:
    """What the old build's compiler linked unasked, and a C compiler does not."""
    if any(step.language in ("c++", "cuda") for step in compiles):
        return []
    if call.driver.language == "c++":
        return ["stdc++", "m"]
    has_fortran = any(step.language == "fortran" for step in compiles)
    needs_m = call.driver.family == "nvhpc" and not has_fortran and "m" not in call.link.libraries
    return ["m"] if needs_m else []


def _wrapper(call: Invocation, compiles: list[Compile]) -> str:
    """MPI's compiler, if SCons would link with another."""
    wrapper = call.driver.setting if call.driver.family == "mpi" else call.host_compiler()
    if not os.path.basename(wrapper).startswith("mpi"):
        return ""
    # SCons links with the compiler of the first of these languages that the target has.
    languages = {step.language for step in compiles}
    first = next((name for name in ("fortran", "c++", "cuda") if name in languages), "c")
    variable = COMPILER_VARIABLES.get(first, "CXX")
    return "" if any(step.settings.get(variable) == wrapper for step in compiles) else wrapper


def settle_paths(target: Target, top: str) -> None:
    """Once the target has its final place: RUNPATH into the project leads there from $ORIGIN."""
    if "RPATH" not in target.settings:
        return
    flags, kept = list(strings(target.settings, "LINKFLAGS")), []
    for folder in strings(target.settings, "RPATH"):
        if Path(folder).is_relative_to(top):
            (folder,) = runpath.relative_folders([(str(Path(top, target.path).parent), folder)])
        if "$" in folder:
            flags.append(f"-Wl,-rpath={folder}")
        elif not is_implied_folder(folder):
            kept.append(folder)
    is_versioned = re.search(r"\.so\.[\d.]+$", target.path)
    if not is_versioned and (soname := target.settings.pop("SONAME", "")):
        flags.append(f"-Wl,-soname={soname}")  # SCons reads SONAME only with a version.
    target.settings |= {"RPATH": tuple(kept), "LINKFLAGS": tuple(flags)}


def _summary(call: Invocation) -> tuple[str, ...]:
    words = [" ".join(flag) for flag in call.link_flags]
    words += [f"-Wl,{word.removeprefix('-Wl,')}" for word in call.link.flags if word != "-Xlinker"]
    words += [f"-soname {call.link.soname}"] if call.link.soname else []
    for entry in call.link.libraries:
        if isinstance(entry, str):
            words.append(f"input {entry if entry.startswith('-Wl,') else '-l' + entry}")
        elif libraries.known(name := library_name(entry.path)):
            words.append(f"input -l{name}")
        else:
            words.append(f"input {entry.path}")
    return tuple(words)
