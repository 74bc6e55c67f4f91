"""Asking for a GPU where a program needs one, and refusing one that it cannot run on."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence

from scons_accel.binary import elf
from scons_accel.binary.compat import judge
from scons_accel.binary.libraries import whole_linkage
from scons_accel.binary.reader import Binary, read
from scons_accel.binary.span import open_span
from scons_accel.cluster.slurm.options import Options
from scons_accel.cluster.slurm.partitions import SHARES, Gpu, Nodes, archs_of, describe, gres_types
from scons_accel.errors import AccelError, did_you_mean


class Program:
    """A program with the project's own shared libraries. Others' may hold code it never runs."""

    def __init__(self, path: str, project: str, environ: Mapping[str, str]) -> None:
        self.path = path
        self.binaries: list[Binary] = []
        """Those that have device code."""
        self.own_files: list[str] = []
        """Those that lie in the project, where a build may replace them."""
        self.uses_gpu = False
        if not open_span(path).startswith(elf.MAGIC):
            return
        program = read(path)
        libraries = whole_linkage(program, environ).libraries
        inside = os.path.join(os.path.realpath(project), "")
        own = [
            read(library.path)
            for library in libraries
            if library.path and not library.is_gpu
            if os.path.realpath(library.path).startswith(inside)
        ]
        paths = (binary.path for binary in (program, *own))
        self.own_files = [file for file in paths if os.path.realpath(file).startswith(inside)]
        self.binaries = [binary for binary in (program, *own) if binary.images]
        self.uses_gpu = (
            bool(self.binaries)
            or any(library.is_gpu and "libgomp" not in library.name for library in libraries)
            # The static CUDA runtime opens the driver by name.
            or any(binary.span.find(b"libcuda.so.1\0") >= 0 for binary in (program, *own))
        )


def asks_for_gpus(options: Options) -> bool:
    """Whether the user has said anything about them, be it `--gres=none`."""
    return options.get("gres") == "none" or bool(_types_asked(options))


def _types_asked(options: Options) -> list[tuple[str, str]]:
    """Each request for a GPU or a share of one: the resource, and its type or empty text."""
    counts = [
        f"gpu:{count}"
        for name, value in options.items()
        if re.match("gpus($|-per)", name)
        for count in (value or "").split(",")
    ]
    lists = [options.get(name) or "" for name in ("gres", "tres-per-task")]
    asked = ",".join([*counts, *lists]).replace("=", ":")
    return [(name, kind) for name in ("gpu", *SHARES) for kind in gres_types(asked, name)]


def with_gpu(options: Options, cluster: Sequence[Nodes], count: int = 1) -> Options:
    """Some sites give a job its nodes' GPUs unasked, and reject a request for them."""
    chosen = _in_partitions(options, cluster)
    has_gpus = [nodes for nodes in chosen if nodes.gpus] or cluster
    if asks_for_gpus(options) or (cluster and not any(nodes.gres for nodes in has_gpus)):
        return options
    return {**options, "gres": ",".join(filter(None, [options.get("gres"), f"gpu:{count}"]))}


def _in_partitions(options: Options, cluster: Sequence[Nodes]) -> list[Nodes]:
    named = options.get("partition")
    return [n for n in cluster if (n.partition in named.split(",") if named else n.default)]


def check(program: Program, options: Options, cluster: Sequence[Nodes]) -> list[str]:
    """An error if the job may get a GPU that the program has no code for.

    It returns descriptions of the GPUs for which that cannot be told.
    """
    if options.get("gres") == "none" or not program.binaries:
        return []
    constraint = options.get("constraint") or ""
    features = set(re.findall(r"[^\s&|,()\[\]*]+", re.sub(r"\*\d+", "", constraint)))
    simple = not re.search(r"[(\[*]|[&,].*\||\|.*[&,]", constraint)
    meets = any if "|" in constraint or not simple else all
    asked = _types_asked(options) or [("gpu", "")]
    offered = [
        (nodes, gpu)
        for nodes in _in_partitions(options, cluster)
        if not features or meets(feature in nodes.features for feature in features)
        for gpu in nodes.gpus
        if any(name in ("gpu", *nodes.shares) and kind in ("", gpu.type) for name, kind in asked)
    ]
    failures = {gpu: why for _, gpu in offered if gpu.exact and (why := _failure(program, gpu))}
    others = [gpu for _, gpu in offered if gpu not in failures]
    may_be_avoided = not simple or "exclude" in options or "reservation" in options
    if not failures or (others and may_be_avoided):
        return _unchecked(program, offered, options, cluster)
    nodes, gpu = next(pair for pair in offered if pair[1] in failures)
    archs = ",".join(map(str, archs_of(n._replace(gpus=(g,)) for n, g in offered)))
    fitting = [_request(gpu) for gpu in others if gpu.exact]
    raise AccelError(
        f"{os.path.relpath(program.path)} cannot run on the {gpu.name} GPUs (sm_{gpu.arch})"
        f" of partition {nodes.partition}: {failures[gpu]}.",
        f"Build it for them by adding: gpu_archs={archs}",
        f"Or ask for a GPU that it runs on: {fitting[0]}" if fitting else "",
    )


def _unchecked(
    program: Program, offered: list[tuple[Nodes, Gpu]], options: Options, cluster: Sequence[Nodes]
) -> list[str]:
    if not offered and not asks_for_gpus(options):  # The site gives GPUs that it does not list.
        doubtful = [(nodes, Gpu("")) for nodes in _in_partitions(options, cluster)]
    else:
        # What runs on the first GPU of a generation runs on all of it.
        doubtful = [
            (nodes, gpu)
            for nodes, gpu in offered
            if not gpu.exact and (not gpu.arch or _failure(program, gpu))
        ]
    return list(dict.fromkeys(describe(gpu, nodes) for nodes, gpu in doubtful))


def _failure(program: Program, gpu: Gpu) -> str | None:
    for binary in program.binaries:
        if gpu.arch and (failures := judge(binary, gpu.arch).failures):
            who = "it" if binary.path == program.path else os.path.basename(binary.path)
            return f"{who} {failures[0].reason}"
    return None


def _request(gpu: Gpu) -> str:
    if gpu.type:
        return f"gres=gpu:{shlex.quote(gpu.type)}:1"
    return f"constraint={shlex.quote(gpu.name)}"


def advice(options: Options, cluster: Sequence[Nodes]) -> str:
    """What to try after sbatch has rejected these options."""
    names = list(dict.fromkeys(nodes.partition for nodes in cluster))
    for name in (options.get("partition") or "").split(","):
        if name and names and name not in names:
            listed = f"The partitions are {', '.join(names)}: name one with partition=."
            return f"{did_you_mean(name, names)} {listed}".strip()
    with_gpus = list(dict.fromkeys(nodes.partition for nodes in cluster if nodes.gres))
    if _types_asked(options) and with_gpus:
        chosen = [nodes for nodes in _in_partitions(options, cluster) if nodes.gres]
        if not chosen:
            return f"These have GPUs: {', '.join(with_gpus)}. Add: partition={with_gpus[0]}"
    return (
        "To see the job: script=-. To see what the partitions offer: sinfo -o '%P %l %c %m %G %f'"
    )
