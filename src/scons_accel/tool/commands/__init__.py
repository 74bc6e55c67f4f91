"""Options such as `inspect=FILE` on the command line, which replace the default targets.

Each is served by the module of its name, whose `declare(env, files)` returns the nodes to build.
"""

from SCons.Script import ARGLIST

from scons_accel import lazy
from scons_accel.errors import AccelError
from scons_accel.plan.settings import SETTINGS
from scons_accel.tool import internals
from scons_accel.tool.commands.tasks import entry, names_tests
from scons_accel.tool.types import Env, Node

COMMANDS = {
    "inspect": "build FILE if it is a target, and report on its GPU code",
    "macros": "print the predefined macros for FILE",
    "run": "build FILE and run it",
    "submit": "build FILE and run it as a Slurm job; submit=test runs each test as one",
}
TEST_WORDS = {
    "timeout": "the seconds that each test may take; 0 is no limit",
    "junit": "write the results to FILE as JUnit XML",
}
_REPORTS = {
    "trace": "write a Chrome trace of nvcc's stages to FILE, and list the slowest files",
    "verbose": "verbose=1 prints whole commands on a terminal too",
    "acc_patch": "write the repairs of OpenACC directives to FILE, as a diff",
    "acc_explain": "acc_explain=1 says why each file is or is not built for offloading",
}


def declare(env: Env) -> None:
    nodes: list[Node | str] = []
    for name in COMMANDS:
        paths = [value for key, value in ARGLIST if key == name]
        if not all(paths):
            example = "kernel.cu" if name == "macros" else "build/saxpy"
            raise AccelError(
                f"{name}= names no file.", f"Type, for example: scons {name}={example}"
            )
        if name == "submit" and (tests := list(filter(names_tests, paths))):
            nodes += lazy.test_command.submit(tests)
            paths = [path for path in paths if path not in tests]
        if files := list(dict.fromkeys(entry(env, path) for path in paths)):
            nodes += getattr(lazy, f"{name}_command").declare(env, files)
    if nodes:
        internals.build_only(nodes)


def usage() -> str:
    """What `scons -h` says of the tool."""
    sections = {
        "Settings; in the SConstruct they are written in capitals": SETTINGS,
        "Commands and reports": COMMANDS | _REPORTS,
        "Tests, which `scons test` or `scons test:NAME` runs": TEST_WORDS,
        "Slurm": lazy.job_words.WORDS,
    }
    lines = ["", "scons-accel takes these NAME=VALUE options."]
    for title, words in sections.items():
        lines += ["", f"{title}:", *(f"  {name.lower() + '=':<18}{words[name]}" for name in words)]
    lines += ["", "inspect= takes the options of `scons-accel inspect --help`, as in json=1", ""]
    return "\n".join(lines)
