"""The job script."""

import itertools
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from scons_accel.cluster.slurm.options import Options, directive

MARK = "# Written by scons-accel. To run it again: sbatch THIS_FILE"
# Settings of the run-time libraries. No other variable is written down: it may be a secret.
TUNING = re.compile(r"(G?OMP|NVCOMPILER_ACC)_\w+|ACC_(DEVICE_TYPE|DEVICE_NUM|NUM_CORES)")

# What coreutils' timeout exits with. Slurm's own limit counts in minutes.
TIMEOUT_STATUS = 124


def _check(path: str, checksum: str) -> str:
    message = f"scons: {path} has changed since this job was submitted. Submit the job again."
    return (
        f'[ "$(sha256sum < {shlex.quote(path)})" = "{checksum}  -" ] ||\n'
        f"    {{ echo {shlex.quote(message)} >&2; exit 1; }}"
    )


class Script(NamedTuple):
    options: Options
    command: Sequence[str]
    launcher: Sequence[str] | None
    """None is srun where the options ask for tasks or nodes, and otherwise nothing."""
    module_lines: Sequence[str]
    variables: Mapping[str, str]
    timeout: float = 0
    checksums: Sequence[tuple[str, str]] = ()
    """Files, each with the SHA-256 that it must still have when the job starts."""

    def text(self) -> str:
        exports = [f"export {name}={shlex.quote(text)}" for name, text in self.variables.items()]
        # A job has no GRES unless it asks, and Slurm 20.02 rejects --gres=none.
        options = [option for option in self.options.items() if option != ("gres", "none")]
        limit = ["timeout", "--kill-after=3", f"{self.timeout:g}"] if self.timeout else []
        paragraphs = [
            ["#!/bin/bash", MARK, *(directive(*option) for option in options)],
            ["set -e", *itertools.starmap(_check, self.checksums), *self.module_lines, *exports],
            [" ".join(["exec", *limit, *self._launcher(), shlex.join(self.command)])],
        ]
        return "\n\n".join("\n".join(lines) for lines in paragraphs) + "\n"

    def _launcher(self) -> list[str]:
        if self.launcher is not None:
            return list(map(shlex.quote, self.launcher))
        if not any(name.startswith(("ntasks", "nodes")) for name in self.options):
            return []
        # Without these, the tasks would lose the modules under --export=NONE, wait for one that
        # has failed, and in Slurm 22.05 get one CPU each.
        words = ["srun", "--export=ALL", "--kill-on-bad-exit"]
        if "cpus-per-task" in self.options:
            words.append('--cpus-per-task="$SLURM_CPUS_PER_TASK"')
        return words
