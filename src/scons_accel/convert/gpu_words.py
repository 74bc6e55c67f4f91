"""Taking the GPU compilers' own flags out of a command, which leaves one that GCC could run."""

import re
import shlex
from dataclasses import dataclass, field

from scons_accel.arch import Arch, find_arch
from scons_accel.convert import nvhpc_flags
from scons_accel.convert.drivers import Driver
from scons_accel.source import openmp_flags
from scons_accel.source.nvcc_options import parse_options, read_options

# The options of nvcc that GCC has too: with a value in the same word, in the next, and with none.
_JOINED = {"include-path": "-I", "library-path": "-L", "std": "-std="}
_JOINED |= {"define-macro": "-D", "undefine-macro": "-U", "optimize": "-O"}
_SEPARATE = {
    "output-file": "-o",
    "x": "-x",
    "system-include": "-isystem",
    "pre-include": "-include",
}
_SEPARATE |= {"dependency-output": "-MF", "dependency-target-name": "-MT"}
_SWITCHES = {"compile": "-c", "debug": "-g", "profile": "-pg", "shared": "-shared"}
_SAME_IN_GCC = ("-w", "-M", "-MM", "-MD", "-MMD", "-MP", "-E")
_FOR_HOST = re.compile(r"-(W(?!no-deprecated-gpu|reorder|default-stream|missing-launch|ext-lambda)"
                       r"|f(?!tz|mad|atbin|orward)|march|mtune|mcpu|pthread).*")  # fmt: skip


@dataclass
class Gpu:
    real: set[Arch] = field(default_factory=set)
    virtual: set[Arch] = field(default_factory=set)
    arch_words: list[str] = field(default_factory=list)
    """`native`, `all` or `all-major`."""
    nvcc_flags: list[str] = field(default_factory=list)
    mode: str = ""
    """`device-link`, `lib`, `ptx`, `cubin` or `fatbin`."""
    rdc: bool = False
    lto: bool = False
    shared_runtime: bool = False
    host_compiler: str = ""
    output_folder: str = ""
    acc_target: str = ""
    openmp_target: str = ""
    """Where the flags send OpenMP target regions, if they say."""
    acc_flags: list[str] = field(default_factory=list)
    for_nvhpc: bool = False
    """The command has flags that only NVIDIA's HPC compilers take."""
    lost: list[str] = field(default_factory=list)


def from_nvcc(words: list[str], folder: str, gpu: Gpu) -> list[str]:
    """As nvcc does, this puts -Xlinker after the files, and -l after that."""
    host: list[str] = []
    for_linker: list[str] = []
    libraries: list[str] = []
    arch, codes = "", []
    words = read_options(words, folder).words
    for name, values, typed in parse_options(words):
        value = ",".join(values)
        if name in ("machine", "threads", "optimize") and not value.isdigit():
            name = ""  # Such as -march=native, which is meant for the host compiler.
        if name == "library":
            libraries += [f"-l{part}" for part in values]
        elif name in _JOINED:
            host += [_JOINED[name] + part for part in values]
        elif name in _SEPARATE:
            host += [word for part in values for word in (_SEPARATE[name], part)]
        elif name in _SWITCHES:
            host.append(_SWITCHES[name])
        elif name == "compiler-options":
            host += [word for part in values for word in _split(part)]
        elif name == "linker-options":
            for_linker += [
                w for part in values for word in _split(part) for w in ("-Xlinker", word)
            ]
        elif name == "gpu-architecture":
            arch = value
        elif name in ("gpu-code", "generate-code"):
            codes += re.findall(r"(?:sm|compute|lto)_\w+", re.sub(r"arch=\w+", "", value))
        elif name in ("device-c", "device-w"):
            gpu.rdc = name == "device-c"
            host.append("-c")
        elif name == "relocatable-device-code":
            gpu.rdc = value == "true"
        elif name in ("device-link", "lib", "ptx", "cubin", "fatbin"):
            gpu.mode = name
        elif name in ("dlink-time-opt", "lto"):
            gpu.lto = True
        elif name == "cudart":
            gpu.shared_runtime = value == "shared"
        elif name == "compiler-bindir":
            gpu.host_compiler = value
        elif name == "output-directory":
            gpu.output_folder = value
        elif name in ("options-file", "run", "run-args"):
            gpu.lost.append(" ".join(typed))
        elif (
            not typed[0].startswith("-")
            or typed[0] in _SAME_IN_GCC
            or (name != "Werror" and _FOR_HOST.fullmatch(typed[0]))
        ):
            host += typed
        elif name not in ("m64", "machine", "threads", "link"):  # -j takes the place of --threads.
            gpu.nvcc_flags += typed
    own = list(parse_options(gpu.nvcc_flags))
    if all(option.name for option in own):  # There is nothing left to forward.
        kept = [option for option in own if not option.name.startswith("forward-unknown")]
        gpu.nvcc_flags = [word for option in kept for word in option.words]
    if arch in ("native", "all", "all-major"):
        gpu.arch_words.append(arch)
    elif arch and not any(word.startswith(("-code", "--gpu-code")) for word in words):
        codes += [arch, "compute_" + arch.partition("_")[2]]
    for code in codes:
        kind, _, number = code.partition("_")
        gpu.lto |= kind == "lto"
        if target := find_arch(number):
            (gpu.virtual if kind == "compute" else gpu.real).add(target)
        else:
            gpu.lost.append(code)
    if gpu.mode == "cubin":
        gpu.virtual.clear()
    elif gpu.mode == "ptx":
        gpu.real.clear()
    return [*host, *for_linker, *libraries]


def _split(text: str) -> list[str]:
    """nvcc pastes a value into a shell command."""
    try:
        return shlex.split(text.strip('"') if text.count('"') == 2 and text[0] == '"' else text)
    except ValueError:
        return [text]


def _archs_in(text: str) -> list[Arch]:
    return list(filter(None, map(find_arch, re.findall(r"\bsm_\w+", text))))


def _without_clangs_offload(words: list[str], gpu: Gpu) -> list[str]:
    """For a clang that is not here, its flags for OpenMP on an NVIDIA GPU become settings."""
    is_nvidias = re.compile(r"-fopenmp-targets=nvptx.*|--offload-arch=sm_.*").fullmatch
    if not any(map(is_nvidias, words)):
        return words
    gpu.openmp_target, kept, remaining = "gpu", [], iter(words)
    for word in remaining:
        if word.startswith("-Xopenmp-target"):
            gpu.real.update(_archs_in(next(remaining, "")))
        elif is_nvidias(word):
            gpu.real.update(_archs_in(word))
        else:
            kept.append(word)
    return kept


def from_host(words: list[str], gpu: Gpu, driver: Driver, *, nvhpc: bool) -> list[str]:
    """The offload flags of any compiler. `nvhpc` is whether NVIDIA's will run the command."""
    host: list[str] = []
    remaining = iter(words if driver.installed else _without_clangs_offload(words, gpu))
    for word in remaining:
        if word in ("-Xlinker", "-Xclang", "-Xpreprocessor", "-Xassembler"):
            host += [word, next(remaining, "")]
            continue
        if word == "-tp":
            word = f"-tp={next(remaining, '')}"
        name, _, value = word.partition("=")
        parts = re.split(r"[,:]", value.replace("mem:", "mem="))
        if name in ("-acc", "-ta", "-gpu", "-Mcuda", "-cuda"):
            gpu.for_nvhpc = True
            targets = [part for part in parts if part in ("gpu", "multicore", "host")]
            if name in ("-acc", "-ta"):
                gpu.acc_target = next(iter(targets), gpu.acc_target or "gpu")
            rest = []
            for part in parts:
                if part.startswith("cc") and (arch := find_arch(part)):
                    gpu.real.add(arch)
                elif part in ("ccnative", "ccall", "ccall-major"):
                    gpu.arch_words.append(part[2:])
                elif part not in ("", "tesla", "nvidia", *targets):
                    rest.append(part.replace("mem=", "mem:"))
            if rest:
                flag = ("-ta=tesla:" if name == "-ta" else f"{name}=") + ",".join(rest)
                (gpu.acc_flags if nvhpc else gpu.lost).append(flag)
            elif nvhpc and "cuda" in name:
                gpu.acc_flags.append(name)
        elif name == "-mp" and ("gpu" in parts or "multicore" in parts):
            gpu.openmp_target = "gpu" if "gpu" in parts else "host"
            host.append("-mp" if nvhpc else "-fopenmp")
        elif name in ("-fopenacc", "-hacc"):
            gpu.acc_target = gpu.acc_target or "gpu"
        elif name in ("-foffload", "-foffload-options"):
            # The tool names the target, its architecture and its libraries itself.
            options = re.findall(r"(?:^|[= ])(-\S+)", value)
            own = [
                o for o in options if not re.match(r"-(lm$|lgfortran|misa|march|fcf-|fno-st)", o)
            ]
            gpu.acc_flags += [f"-foffload-options={option}" for option in own]
            gpu.acc_target = "host" if value == "disable" else gpu.acc_target
            if openmp_flags.is_on(words) and value != "disable":
                gpu.openmp_target = "gpu"
                gpu.real.update(_archs_in(value))
        elif name in ("-Mcudalib", "-cudalib") and value:
            host += [f"-l{part}" for part in parts]
        elif nvhpc:
            host.append(word)
        elif (for_gcc := nvhpc_flags.for_gcc(word, driver)) is None:
            gpu.lost.append(word)
        else:
            host += for_gcc
    return host
