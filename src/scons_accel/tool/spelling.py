"""Warning of an option or a variable that nothing reads, with the name that was meant."""

import os
import re
from collections.abc import Collection, Iterable

from SCons.Script import ARGUMENTS, GetOption

from scons_accel import lazy
from scons_accel.plan.settings import SETTINGS
from scons_accel.system.messages import say_once
from scons_accel.tool import commands, internals
from scons_accel.tool.session import session
from scons_accel.tool.types import Env

_VARIABLES = (
    *SETTINGS,
    *"SOURCE_LANGUAGE NVCCFLAGS NVCCLINKFLAGS ACCFLAGS OPENCLFLAGS NVCCCOM SHNVCCCOM".split(),
    *"NVCCCOMSTR SHNVCCCOMSTR NVCCLINKCOMSTR OPENCLCOMSTR".split(),
)
# The names that CMake, common Makefiles and the old cuda and nvcc tools have for a variable.
_OTHER_NAMES = {
    "GPU_ARCHS": "CUDA_ARCHITECTURES CUDA_ARCH CUDA_ARCHS CUDA_ARCH_LIST GPU_ARCHITECTURES"
    " NVCC_ARCH TORCH_CUDA_ARCH_LIST",
    "CUDA_HOME": "CUDA_TOOLKIT_PATH CUDA_BIN_PATH CUDA_INC_PATH CUDA_LIB_PATH CUDA_PATH CUDA_ROOT"
    " CUDA_DIR CUDA_TOOLKIT_ROOT CUDA_TOOLKIT_ROOT_DIR",
    "NVCC": "CUDA_COMPILER CUDACXX",
    "CXX": "CUDA_HOST_COMPILER CUDAHOSTCXX NVCC_CCBIN",
    "CUDA_RDC": "CUDA_SEPARABLE_COMPILATION",
    "CUDA_RUNTIME": "CUDA_RUNTIME_LIBRARY",
    "CPPPATH": "CUDA_SDK_PATH NVCCINC NVCCPATH",
    "CPPDEFINES": "NVCCDEFINES",
    "NVCCFLAGS": "STATICNVCCFLAGS SHAREDNVCCFLAGS SHNVCCFLAGS CUDA_FLAGS CUDA_NVCC_FLAGS",
    "NVCCCOM": "STATICNVCCCMD",
    "SHNVCCCOM": "SHAREDNVCCCMD",
    "ACCFLAGS": "OPENACC_FLAGS",
}
_NEEDLESS = "ENABLESHAREDNVCCFLAG"
# No other variable is compared with ours, which keeps the check cheap and on its subject.
_ON_THE_SUBJECT = re.compile(
    r"(?i)(?!_).*(cuda|nvcc|gpu|(?<!jav)acc|opencl|build_?t|source_?l|^modul)"
)
# Options that `scons -h` does not list: sbatch's own names for three, and that of `scons install`.
_OTHER_WORDS = ("ntasks", "cpus_per_task", "job_name", "prefix")


def check(_targets: object) -> None:
    """Once all scripts have been read."""
    if internals.is_reading_scripts() or GetOption("clean"):
        return
    envs = session.envs.values()
    if words := ARGUMENTS.keys() - {*map(str.lower, SETTINGS), *commands.COMMANDS}:
        _check_words(sorted(words), envs)
    names = {name for env in envs for name in internals.own_variables(env)}
    for name in sorted(filter(_ON_THE_SUBJECT.match, names.difference(_VARIABLES))):
        _check_variable(name)


def _check_words(words: Iterable[str], envs: Collection[Env]) -> None:
    known = _known_words()
    for word in words:
        plain = word.replace("-", "_")  # Only Slurm's and inspect's words may have dashes.
        if plain in known and plain.upper() not in SETTINGS:
            continue
        # Words with these prefixes have checks of their own.
        if word.startswith(("slurm_", "inspect_")):
            continue
        if (project := lazy.scripts.read()).takes_word(word):
            continue
        if project.may_take_any_word and any(_has_taken(env, word) for env in envs):
            continue
        if advice := _advice_on_word(word, known):
            say_once(f"{word}= is ignored. {advice}")
        elif not project.may_take_any_word:
            say_once(f"{word}= is ignored: no script reads it. `scons -h` lists the options.")


def _known_words() -> list[str]:
    words = [*re.findall(r"(?m)^ +(\w+)=", commands.usage()), *_OTHER_WORDS]
    if "inspect" in ARGUMENTS:
        options = lazy.inspect_options.REPORT + lazy.inspect_options.CUOBJDUMP
        words += [n.lstrip("-").replace("-", "_") for names, _, _ in options for n in names.split()]
    return words


def _has_taken(env: Env, word: str) -> bool:
    """As a script does that copies every word into a variable or a macro."""
    is_copied = any(env.get(name) == ARGUMENTS[word] for name in (word, word.upper()))
    return is_copied or bool(re.search(rf"\b{re.escape(word)}\b", str(env.get("CPPDEFINES"))))


def _advice_on_word(word: str, known: Collection[str]) -> str:
    meant = _meant(word, [*known, *(name for name in _VARIABLES if name not in SETTINGS)])
    if not meant or meant.lower() in known:
        return meant and f"Did you mean {meant.lower()}={ARGUMENTS[word]}?"
    return f"Set {meant} in the SConstruct."


def _check_variable(name: str) -> None:
    meant = _meant(name, _VARIABLES)
    is_suspect = (meant or name == _NEEDLESS) and name not in os.environ
    if not is_suspect or lazy.scripts.read().uses_variable(name):
        return
    advice = f"Did you mean {meant}?" if meant else "Leave it out: shared objects get -fPIC."
    say_once(f"The construction variable {name} is ignored. {advice}")


def _meant(name: str, known: Iterable[str]) -> str:
    """Empty if it resembles none."""
    names = {_bare(other): ours for ours, each in _OTHER_NAMES.items() for other in each.split()}
    ours = {_bare(each): each for each in known}
    if meant := (names | ours).get(_bare(name)):
        return meant
    close = lazy.difflib.get_close_matches(_bare(name), ours, 1, 0.85)
    return ours[close[0]] if close else ""


def _bare(name: str) -> str:
    return re.sub(r"^CMAKE|[-_]", "", name.upper())
