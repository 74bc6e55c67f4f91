"""docs/variables.md has every name that the source reads, and none that it does not."""

import ast
import re

import pytest

from scons_accel.cli import inspect_options
from scons_accel.cluster.slurm.words import JOB_WORDS
from scons_accel.plan.settings import SETTINGS
from support import ROOT

pytestmark = pytest.mark.fast

PAGE = (ROOT / "docs/variables.md").read_text()
ROWS = re.findall(r"(?m)^\| (`.*?) \|", PAGE)
LISTED = {name for row in ROWS for name in re.findall(r"`(.+?)`", row)}
PACKAGE = ROOT / "src/scons_accel"
TEXTS = {path: path.read_text() for path in PACKAGE.rglob("*.py")}
NODES = [node for text in TEXTS.values() for node in ast.walk(ast.parse(text))]

# What the source calls a shell's variables, a construction environment, and the command line.
HOLDERS = {
    r"(.*\.)?(environ|with(out)?_modules)": "${}",
    r"(.*\.)?env": "{}",
    "ARGUMENTS": "{}=",
}
# SCons's plumbing, and what is passed between the tool's own processes or is no setting of it.
NOT_SETTINGS = set(
    """SH BUILDERS ESCAPE SHELL SPAWN SMARTLINK LINKCOM SCONF_NODE SHELL_ENV_GENERATORS CPPSUFFIXES
    LIBLITERALPREFIX FORTRANMODDIRPREFIX $PWD $HOME $PYTHONPATH $SCONS_ACCEL_WHEEL_MANIFEST""".split()
)


def strings(*nodes):
    constants = (
        each.value for node in nodes for each in ast.walk(node) if type(each) is ast.Constant
    )
    return [text for text in constants if isinstance(text, str)]


def look_ups():
    """Of holder["NAME"], "NAME" in holder, holder.get("NAME") and function(holder, "NAME")."""
    for node in NODES:
        match node:
            case ast.Subscript(value=holder, slice=key, ctx=ast.Load()):
                yield holder, [key]
            case ast.Compare(left=key, ops=[ast.In() | ast.NotIn()], comparators=[holder]):
                yield holder, [key]
            case ast.Call(func=ast.Attribute(value=holder, attr="get"), args=[key, *_]):
                yield holder, [key]
            case ast.Call(args=[holder, *keys]):
                yield holder, keys


def names_looked_up():
    for holder, keys in look_ups():
        names = strings(*(key for key in keys if isinstance(key, ast.Constant)))
        for pattern, form in HOLDERS.items() if names else ():
            spelling = r"[a-z_]+" if pattern == "ARGUMENTS" else r"[A-Z][A-Z0-9_]+"
            if re.fullmatch(pattern, ast.unparse(holder)):
                yield from (form.format(name) for name in names if re.fullmatch(spelling, name))


def names_in_tables():
    """The tool's own variables of the shell, and tuples such as ROOT_VARIABLES."""
    for node in NODES:
        if isinstance(node, ast.Constant) and re.fullmatch(
            r"SCONS_ACCEL_\w*[A-Z]", str(node.value)
        ):
            yield f"${node.value}"
        elif isinstance(node, ast.Assign) and re.search(
            "ROOTS|(ROOT|PROFILE)_VARIABLES|(HEADER|SEARCH)_PATHS", ast.unparse(node.targets[0])
        ):
            yield from (f"${name}" for name in strings(node) if re.fullmatch(r"[A-Z]\w+", name))
    yield from SETTINGS
    yield from (f"SLURM_{word.upper()}" for word in JOB_WORDS)


def test_every_variable_that_is_read_is_listed():
    read = {*names_looked_up(), *names_in_tables()}
    assert read >= {"PYTHON_BINDING", "$TORCH_CUDA_ARCH_LIST", "$EBROOTCUDA", "prefix="}
    assert read - NOT_SETTINGS - LISTED == set()


def test_every_option_of_scons_help_is_listed(project):
    project.sconstruct("")
    options = re.findall(r"(?m)^  (\w+=)", project.scons("-h").stdout)
    assert "gpu_archs=" in options
    assert set(options) - LISTED == set()


def test_every_flag_of_a_command_is_listed():
    flags = {names.split()[0] for names, _, _ in inspect_options.REPORT + inspect_options.CUOBJDUMP}
    for node in NODES:
        if isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "add_argument":
            flags.update([name for name in strings(*node.args) if name.startswith("-")][-1:])
    assert flags - LISTED == set()


def test_every_listed_name_is_in_the_source():
    words = set(re.findall(r"\w+", "\n".join(TEXTS.values())))
    put_together = {*names_in_tables(), *(f"{name.lower()}=" for name in SETTINGS)}
    put_together |= {"F90PATH", "$XDG_DATA_HOME"}  # From the dialect's name; by platformdirs.
    assert [
        name
        for name in sorted(LISTED - put_together)
        if "*" not in name and not words.issuperset(re.findall(r"\w+", name))
    ] == []
