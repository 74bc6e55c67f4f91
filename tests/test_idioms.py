"""Each right-hand side of docs/idioms.md is run."""

import re
import shlex

import pytest

from support import HEADER, KERNEL, MAIN, ROOT

PAGE = (ROOT / "docs/idioms.md").read_text()
FILES = {
    **dict.fromkeys(["main.cpp", "src/main.cpp", "probe.cpp"], MAIN),
    **dict.fromkeys(["k.cu", "src/k.cu", "lib/k.cu", "probe_kernel.cu"], KERNEL),
    "probe_c.c": "int c;\n",
    "probe_f.f90": "subroutine f\nend\n",
    "include/k.h": "",
    "config.h.in": '#define VERSION "@VERSION@"\n',
    "table.py": "print('#define ROWS 3')\n",
    "lib/SConscript": re.search(r"(?s)# lib/SConscript\n(.*?)```", PAGE)[1],
}
# It shows what a line does to the commands of a program.
PROBE = "Default(env.Program(['probe.cpp', 'probe_kernel.cu', 'probe_c.c', 'probe_f.f90']))\n"


def last_cells(heading):
    """The code in the last column of the tables whose last heading is this."""
    tables = re.findall(rf"(?m)^\|.* {heading} \|\n\|-.*\n((?:\|.*\n)+)", PAGE)
    cells = (row.split("|")[-2] for table in tables for row in table.splitlines())
    starts = (re.search(r"`[^`]*`(<br>`[^`]*`)*", cell) for cell in cells)
    return [start[0].replace("`", "").replace("<br>", "\n") for start in starts if start]


@pytest.mark.parametrize("code", last_cells("SConstruct"), ids=lambda code: code[:50])
def test_sconstruct(project, code):
    """It builds, reads no misspelt variable, and passes on each flag that it names."""
    sets_variables = code.startswith(("env.Append", "env.Replace", "env.UsePackage"))
    project.write({**FILES, "SConstruct": f"{HEADER}{code}\n{PROBE * sets_variables}"})
    built = project.scons("-j2", ".")
    assert "is ignored" not in built.stderr
    for flag in re.findall(r'"(-[^" ]+)"', code) if not code.startswith("options") else ():
        assert flag in built.stdout
    project.scons("-q", ".")


def test_commands(project):
    project.write(FILES)
    project.sconstruct("""
        env.Test(env.Program("app", ["main.cpp"]), name="small")
        env.ExportLibrary(env.StaticLibrary("k", ["k.cu"]), "include", prefix="/opt/k")
    """)
    for command in last_cells("scons"):
        options = shlex.split(command.replace("DIR", "."))[1:]
        assert "is ignored" not in project.scons(*options).stderr
    for made in ("results.xml", "stage/lib/libk.a", "root/opt/k/lib/libk.a"):
        assert (project / made).exists()
