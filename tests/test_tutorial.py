"""The tutorial and the README's first screen are followed as a new user would, without a GPU."""

import re
import shutil
import sys

from support import ROOT, images

BLOCK = re.compile(r"(?ms)^```(\w*)\n(.*?)^```")
FILE_NAME = re.compile(r"(?://|#) (\S+?)(, at the end)?\n")
# This checkout's commands, under the names that the pages use.
COMMANDS = f"""
scons() {{ '{sys.executable}' -m SCons "$@"; }}
scons_accel() {{ '{sys.executable}' -m scons_accel "$@"; }}
exec 2>&1
"""


def shell(project, command):
    command = re.sub(r"(?m)^scons-accel\b", "scons_accel", command)
    unset = {"CUDAARCHS": None, "CUDA_VISIBLE_DEVICES": ""}
    return project.run("sh", "-ec", COMMANDS + command, **unset).stdout


def replay(project, session):
    """Each command prints the lines that are shown for it, in their order. `...` is any text."""
    for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:[^$].*\n|\n)*)", session):
        output = shell(project, command)
        printed = iter(output.splitlines())
        for line in filter(None, shown.splitlines()):
            pattern = ".*".join(map(re.escape, line.split("...")))
            assert any(re.fullmatch(pattern, each) for each in printed), (command, line, output)


def follow(project, text):
    for language, block in BLOCK.findall(text):
        if language == "console":
            replay(project, block)
        elif language == "sh":
            shell(project, block)
        else:
            name, appends = FILE_NAME.match(block).groups()
            project.write({name: (project / name).read_text() + block if appends else block})


def test_tutorial(slurm_project):
    follow(slurm_project, (ROOT / "docs/tutorial.md").read_text())
    assert images(slurm_project / "build/norm") == {"sm_80.cubin", "sm_90.cubin", "sm_90.ptx"}
    assert not list(slurm_project.path.glob("src/*.o"))
    assert shell(slurm_project, "scons -s submit=test -j8").endswith("3 passed\n")


def test_readme(project):
    """Its install is that of test_package.py."""
    blocks = BLOCK.findall((ROOT / "README.md").read_text())
    shutil.copytree(ROOT / "example_projects/saxpy", project / "example_projects/saxpy")
    sconstruct = next(block for language, block in blocks if language == "python")
    start = next(block for language, block in blocks if language == "sh")
    assert sconstruct == (project / "example_projects/saxpy/SConstruct").read_text()
    output = shell(project, start[start.index("\ncd ") :])
    assert output.endswith("saxpy: no GPU here, so nothing was run\n")
    project.path /= "example_projects/saxpy"
    sessions = [block for language, block in blocks if language == "console"]
    assert sessions
    for session in sessions:
        replay(project, session)
