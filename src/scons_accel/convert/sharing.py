"""Stating each setting once: evening out the differences that change no result."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from scons_accel.convert.model import Compile, Project, Value, Variables, strings
from scons_accel.toolchain.cuda.flags import to_host

_HARMLESS = re.compile(r"-(W(?!error|[alp],).*|Wall|g|fPIC|fpic|pedantic)")
_NVCC_TAKES = re.compile(r"-((O)[0-3]|g|(std=)c\+\+\d\d)")


def commonest(steps: Iterable[Variables]) -> Variables:
    """For each variable, the commonest value among the steps that set it."""
    counts: defaultdict[str, Counter[Value]] = defaultdict(Counter)
    for settings in steps:
        for name, value in settings.items():
            counts[name][value] += 1
    return {
        name: max(count, key=lambda value: (count[value], -len(str(value))))
        for name, count in counts.items()
    }


def of_most(targets: list[Variables]) -> Variables:
    """The values that more than half of the targets that set a variable agree on."""
    return {
        name: value
        for name, value in commonest(targets).items()
        if sum(1 if each[name] == value else -1 for each in targets if name in each) > 0
    }


def differences(wanted: Variables, given: Variables) -> Variables:
    return {
        name: value
        for name, value in wanted.items()
        if (value or None) != (given.get(name) or None)
    }


def even_out(project: Project) -> None:
    steps = project.compiles
    for target in project.targets:
        if target.builder == "SharedLibrary":
            _drop_pic(target.compiles, project)
    _one_spelling_of_archs(steps)
    _cuda_flags_beside_cxx(steps)
    _ccflags(steps)


def _drop_pic(steps: list[Compile], project: Project) -> None:
    """SCons adds -fPIC to shared objects itself."""
    static = {s for t in project.targets if t.builder != "SharedLibrary" for s in t.compiles}
    for step in set(steps) - static:
        for name in {"CFLAGS", "CXXFLAGS"} & step.settings.keys():
            flags = strings(step.settings, name)
            step.settings[name] = tuple(flag for flag in flags if flag.lower() != "-fpic")


def _one_spelling_of_archs(steps: list[Compile]) -> None:
    """OpenACC ignores `-real` and `+PTX`, so its steps can use CUDA's spelling of GPU_ARCHS."""
    spelled = {
        re.sub(r"-real|-virtual|\+PTX", "", str(archs)): archs
        for step in steps
        if step.language == "cuda" and (archs := step.settings.get("GPU_ARCHS"))
    }
    for step in steps:
        if step.language != "cuda" and step.settings.get("GPU_ARCHS") in spelled:
            step.settings["GPU_ARCHS"] = spelled[str(step.settings["GPU_ARCHS"])]


def _cuda_flags_beside_cxx(steps: list[Compile]) -> None:
    """CXXFLAGS reach .cu files too. Where that does no harm, NVCCFLAGS has only the rest."""
    shared = strings(commonest(s.settings for s in steps if s.language == "c++"), "CXXFLAGS")
    if not any(step.language == "c++" for step in steps):
        return
    for step in steps:
        own = strings(step.settings, "CXXFLAGS")
        rest = [flag for flag in own if flag not in shared]
        # nvcc's own -O and -std win over those of CXXFLAGS.
        overruled = tuple(
            m[2] or m[3] for m in map(_NVCC_TAKES.fullmatch, rest) if m and m[1] != "g"
        )
        is_harmless = all(
            flag in own or _HARMLESS.fullmatch(flag) or flag[1:].startswith(overruled)
            for flag in shared
        )
        if step.language == "cuda" and is_harmless and all(f.startswith("-") for f in own):
            moved = [flag if _NVCC_TAKES.fullmatch(flag) else to_host([flag])[0] for flag in rest]
            step.settings["NVCCFLAGS"] = (*moved, *strings(step.settings, "NVCCFLAGS"))
            step.settings["CXXFLAGS"] = shared


def _ccflags(steps: list[Compile]) -> None:
    """Where C and C++ have the same flags, state them once, in CCFLAGS."""
    used = {
        (name, step.settings[name])
        for step in steps
        for name in {"CFLAGS", "CXXFLAGS"} & step.settings.keys()
    }
    if len(used) == 2 and len({value for _, value in used}) == 1:
        for step in steps:
            for name in {"CFLAGS", "CXXFLAGS"} & step.settings.keys():
                step.settings["CCFLAGS"] = step.settings.pop(name)
