"""Running a program as a job: checking it, submitting it, and collecting what it wrote."""

import contextlib
import os
import re
import shutil
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from scons_accel.cluster import modules
from scons_accel.cluster.slurm import (
    batch,
    client,
    gpu_request,
    options,
    partitions,
    pinning,
    script,
    states,
)
from scons_accel.cluster.slurm.output import Output, expand, look_again
from scons_accel.errors import AccelError
from scons_accel.system.files import write_atomically
from scons_accel.system.messages import say, say_once, write_output
from scons_accel.system.slots import Slots

_LOGS = (".out", ".log", ".txt")


class JobSpec(NamedTuple):
    program: str
    arguments: list[str]
    launcher: list[str] | None
    options: options.Options
    environ: Mapping[str, str]
    """The environment of the build."""
    tuning: dict[str, str]
    modules: list[str]
    project: str
    inputs: Collection[str]
    """The files that the build needs, which the job's output must not overwrite."""
    gpus: int | None = None
    """How many to ask for, if the options do not say. None is one for a program with GPU code."""
    timeout: float = 0
    """The seconds after which the program is stopped. 0 is no limit."""


def _shown(path: str) -> str:
    relative = os.path.relpath(path)
    return path if relative.startswith("..") else relative


class Submission:
    """A job that is checked and ready. Its files are named `stem`-NUMBER.out and .sbatch."""

    def __init__(self, job: JobSpec, cwd: str, stem: str, *, offline: bool = False) -> None:
        """With `offline`, the script is written even where there is no Slurm to check it with."""
        path = job.program
        if not (os.path.isfile(path) and os.access(path, os.X_OK)):
            raise AccelError(
                f"{_shown(path)} is not a program, so it cannot be run as a job.",
                "Name a program, or a script that may be executed (chmod +x).",
            )
        self._stem, self._arguments = stem, job.arguments
        self._environ = {**os.environ, **job.environ}
        self._environ["PATH"] += os.pathsep + os.environ.get("PATH", "")

        given = self._with_defaults(job.options, cwd, os.path.basename(path))
        program = gpu_request.Program(path, job.project, self._environ)
        self._own_files = program.own_files
        self._nodes: list[partitions.Nodes] = []
        where = [f"--clusters={given['clusters']}"] if given.get("clusters") else []
        where += [f"--nodes={given['nodelist']}"] if given.get("nodelist") else []
        try:
            self._nodes = partitions.read_nodes(self._environ, 60, *where)
        except client.NoSlurm:
            if not offline:
                raise
        if gpus := int(program.uses_gpu) if job.gpus is None else job.gpus:
            given = gpu_request.with_gpu(given, self._nodes, gpus)
            if unchecked := gpu_request.check(program, given, self._nodes):
                say_once(
                    f"Slurm does not tell the architecture of {' or '.join(unchecked)}, so"
                    f" {_shown(path)} may have no code for them. To find it out, run in a job"
                    " there: nvidia-smi --query-gpu=compute_cap --format=csv"
                )

        self.script = script.Script(
            given,
            [path, *job.arguments],
            job.launcher,
            modules.script_lines(job.modules, self._environ),
            job.tuning,
            job.timeout,
        )
        self.text = os.fsencode(self.script.text())
        self._files = [
            expand(pattern, "", given) for pattern in map(given.get, ("output", "error")) if pattern
        ]
        existing = {os.path.realpath(file) for file in self._files if os.path.isfile(file)}
        for needed in job.inputs if existing else ():  # Slurm empties an output file.
            if os.path.realpath(needed) in existing:
                raise AccelError(
                    f"The job's output would overwrite {needed}, which the build needs.",
                    "Name another file: output=job.out",
                )

    def _with_defaults(self, given: options.Options, cwd: str, name: str) -> options.Options:
        given = {"job-name": re.sub(r"[\x00-\x1f\x7f]", " ", name), **given}
        given["chdir"] = os.path.normpath(os.path.join(cwd, given.get("chdir") or ""))
        if not given.get("output"):
            number = "%A_%a" if "array" in given else "%j"
            given["output"] = f"{options.file_pattern(self._stem)}-{number}.out"
        if "requeue" not in given:
            given["no-requeue"] = None  # Or a job that lost its node would start again unseen.
        return given

    def make_folders(self) -> None:
        """Slurm does not create the output's folder, and fails the job silently without it."""
        for path in (path for path in self._files if "*" not in os.path.dirname(path)):
            folder = os.path.dirname(path)
            with contextlib.suppress(OSError):
                os.makedirs(folder, exist_ok=True)
            if os.path.isdir(path) or not os.access(
                path if os.path.exists(path) else os.path.join(folder, "."), os.W_OK
            ):
                raise AccelError(
                    f"The job's output cannot be written to {path}.",
                    "Name a file in a folder of yours: output=job.out",
                )

    def _submit(self, *, wait: bool = True) -> batch.BatchJob:
        """The script that is kept is for running the job again, so it is not pinned."""
        self.make_folders()
        pinned = pinning.pinned(self.script, self._own_files, copy_program=not wait)
        try:
            job = batch.submit(pinned, self._environ)
        except batch.Rejected as error:
            advice = gpu_request.advice(self.script.options, self._nodes)
            raise AccelError(*error.args, advice) from None
        with contextlib.suppress(OSError):
            write_atomically(Path(f"{self._stem}-{job.number}.sbatch"), self.text)
        return job

    def run_quietly(self, slots: Slots) -> states.Status:
        """How the job ended. Its output stays in its file."""
        job = self._submit()
        with slots.lent():
            status = job.wait(lambda: None, lambda: slots.cancelled)
        for path in self._files:
            look_again(path)
        return status

    def run(self, slots: Slots, *, wait: bool = True) -> str:
        """The file that has its output. An AccelError unless the job succeeded, or is queued."""
        output = Output(self.script.options)
        job = self._submit(wait=wait)
        log = output.name(job.number)
        say(f"Submitted job {job.number}. Its output goes to {_shown(log)}")
        if not wait:
            job.leave()
            say(f"To watch it: {job.command('squeue -j')}. To stop it: {job.command('scancel')}")
            return log
        with slots.lent():
            status = job.wait(
                lambda: output.show(job.number, write_output), lambda: slots.cancelled
            )
        how, remedy = status.ending()
        if status.state == "FAILED" and "*" not in log and not os.path.exists(log):
            remedy = states.OUTPUT_REMEDY  # Slurm 20.02 gives such a job a plain exit status 1.
        if not status.succeeded:
            raise AccelError(f"Job {job.number} {how}.", remedy)
        say(f"Job {job.number} completed on {status.nodes}.")
        return log

    def make(self, results: Sequence[str], slots: Slots) -> None:
        """Run it for the files that it writes."""
        for path in results:
            Path(path).unlink(missing_ok=True)
        try:
            log = self.run(slots)
            for path in results:
                self._collect(path, log if path == results[0] else "")
        except BaseException:
            _set_aside(results)
            raise

    def _collect(self, path: str, log: str) -> None:
        """A missing result with a log's suffix gets the job's output, if no argument names it."""
        look_again(path)
        if os.path.exists(path):
            return
        is_told = any(os.path.basename(path) in argument for argument in self._arguments)
        if is_told or not (path.endswith(_LOGS) and os.path.isfile(log)):
            raise AccelError(
                f"The job completed, and did not write {_shown(path)}.",
                "Tell the program where to write, as in SLURM_ARGS='-o $TARGET',"
                " or keep what it prints with SLURM_OUTPUT='$TARGET'.",
            )
        shutil.copyfile(log, path)

    def write_script(self, path: Path) -> None:
        try:
            if (
                path.is_file()
                and path.stat().st_size
                and script.MARK.encode() not in path.read_bytes()
            ):
                raise AccelError(
                    f"{path} exists, and is not a job script that scons wrote.",
                    "Remove it, or name another file with script=.",
                )
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(self.text)
        except OSError as error:
            raise AccelError(
                f"The job script cannot be written to {path}: {error.strerror}.",
                "Name another file with script=.",
            ) from None


def _set_aside(paths: Sequence[str]) -> None:
    """What a failed job wrote must not pass for its result, and may still be of use."""
    for path in paths:
        look_again(path)
        if os.path.exists(path):
            os.replace(path, f"{path}.failed")
            say(f"What the job wrote is kept as {os.path.relpath(path)}.failed")
