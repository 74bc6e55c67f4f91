"""Environment modules, through Lmod or Environment Modules. Both are driven as a shell would."""

import contextlib
import os
import re
import shlex
import shutil
from collections.abc import Iterable, Mapping, Sequence

from scons_accel.errors import AccelError, nearest
from scons_accel.system.cache import remembered
from scons_accel.system.files import read_text
from scons_accel.system.process import Reply, ask

# Where they are installed, for a shell that has not been set up: cron's, or a CI runner's.
_COMMANDS = (
    "/usr/share/lmod/lmod/libexec/lmod",
    "/usr/share/Modules/libexec/modulecmd.tcl",
    "/usr/lib/x86_64-linux-gnu/modulecmd.tcl",
    "/usr/lib/aarch64-linux-gnu/modulecmd.tcl",
)
_PROFILES = tuple(f"/etc/profile.d/{name}.sh" for name in ("z00_lmod", "lmod", "modules"))
# The variables in which the module systems keep their own state.
_STATE = re.compile(r"_*(LMOD|MODULE|ModuleTable|LMFILES)\w*|LOADEDMODULES")
_OF_THE_SHELL = ("_", "SHLVL", "PWD", "OLDPWD", "LC_ALL")
_WITHHELD = ("SLURM_", "SLURMD_", "SRUN_", "SBATCH_", "SALLOC_", "BASH_ENV")
# prepend-path -d " " NAME ...  |  setenv("NAME", ...)  |  append_path{"NAME", ...}
_SETS = re.compile(
    r"""\b(?:setenv|pushenv|(?:pre|ap)pend[-_]path)[\s({]+"""
    r"""(?:(?:-d|--delim)\s+(?:"[^"]*"|\{[^}]*\}|\S+)\s+|--\S+\s+)*["']?(\w+)"""
)
_READS = re.compile(r"""env[\s(]+["']?(\w+)""")
# What a module system needs in order to load modules anew: its settings, without its state.
_FOR_A_FRESH_LOAD = re.compile(r"HOME|USER|LOGNAME|PATH|LMOD_(?!FAMILY_)\w+|MODULE(?!S_LM)\w+")
_FAILED = "scons-accel: cannot load the module "


def find_command(environ: Mapping[str, str]) -> str | None:
    named = (environ.get("LMOD_CMD"), environ.get("MODULES_CMD"), "modulecmd", *_COMMANDS)
    paths = (shutil.which(name, path=environ.get("PATH", "")) for name in named if name)
    return next(filter(None, paths), None)


def loaded(environ: Mapping[str, str]) -> list[str]:
    return _items(environ, "LOADEDMODULES")


def files_of(names: Sequence[str], environ: Mapping[str, str]) -> list[str]:
    """The files of those loaded modules that go by these names."""
    pairs = zip(loaded(environ), _items(environ, "_LMFILES_"), strict=False)
    return [file for module, file in pairs if _goes_by(module, names)]


def _goes_by(module: str, names: Sequence[str]) -> bool:
    return f"{module}/".startswith(tuple(f"{name}/" for name in names))


def variables_set(names: Sequence[str], environ: Mapping[str, str]) -> dict[str, str]:
    """The variables that those of these modules which are loaded have set."""
    files = files_of(names, environ)
    if not files:
        return {}
    shell = _without_slurm(environ)
    # A module may come to set another variable through a file that it sources. The shell then
    # has a new name, so the names are a part of the question.
    question = ["module variables", files, find_command(shell), sorted(shell)]
    assigned = remembered(question, lambda: (_names_assigned(names, shell), files))
    return {name: environ[name] for name in assigned if name in environ}


def _names_assigned(names: Sequence[str], environ: Mapping[str, str]) -> list[str]:
    """A module's file is a program, and each of three ways to ask misses some of what it sets.

    Its text lacks computed names. `module show` skips what it does only when it is loaded, and
    what it leaves to the shell. A fresh load has all, but fails if it needs more of the shell.
    """
    modules = [module for module in loaded(environ) if _goes_by(module, names)]
    text = _text_of(files_of(names, environ))
    assigned = {*_SETS.findall(text), *_SETS.findall(_query(["show", *modules], environ))}
    read = set(_READS.findall(text))
    fresh = {k: v for k, v in environ.items() if _FOR_A_FRESH_LOAD.fullmatch(k) or k in read}
    with contextlib.suppress(AccelError):
        lines = [*_setup_lines(modules, environ), shlex.join(["module", "load", *modules])]
        after = _environ_in(_run_for_environ(lines, fresh))
        assigned.update(name for name in _changes(fresh, after) if not _STATE.fullmatch(name))
    return sorted(assigned)


def script_lines(names: Sequence[str], environ: Mapping[str, str]) -> list[str]:
    """Lines for sh that set up the module system and load these, or else exit with a message."""
    if not names:
        return []
    lines = _setup_lines(names, environ)
    for name in names:
        if name.startswith("-"):
            raise AccelError(f"{name!r} is not a module's name.", "To list them: module avail")
        word, versioned = shlex.quote(name), re.fullmatch(r"(.+)/\d[^/]*", name)
        # Environment Modules will not replace another version unless it is told to.
        family = versioned and shlex.quote(versioned[1])
        lines += [
            'case ":${LOADEDMODULES:-}:" in',
            f"  *:{word}:* | *:{word}/*) ;;",
            *([f"  *:{family}/*) module switch {family} {word} ;;"] if family else []),
            f"  *) module load {word} ;;",
            f"esac || {{ echo {shlex.quote(_FAILED + name)} >&2; exit 1; }}",
        ]
    return lines


def _setup_lines(names: Sequence[str], environ: Mapping[str, str]) -> list[str]:
    command = find_command(environ)
    if not command:
        raise AccelError(
            f"MODULES names {', '.join(names)}, and there is no Lmod or Environment Modules here.",
            "If `module` works in your shell, export LMOD_CMD or MODULES_CMD."
            " To build without modules: scons modules=none",
        )
    if folders := environ.get("MODULEPATH"):
        start = [f'[ -n "${{MODULEPATH:-}}" ] || export MODULEPATH={shlex.quote(folders)}']
    else:
        start = [f". {profile}" for profile in _PROFILES if os.path.exists(profile)][:1]
    return [*start, f'module() {{ eval "$({shlex.quote(command)} sh "$@" || echo false)"; }}']


def load(names: Sequence[str], environ: Mapping[str, str]) -> dict[str, str]:
    """The environment after loading these, in order.

    It is not cached. A module's file is a program, and nothing reports what that has read.
    """
    if not names:
        return dict(environ)
    before = _without_slurm(environ)
    reply = _run_for_environ(script_lines(names, before), before)
    if reply.status:
        raise _failure(names, reply, before)
    after = {**environ, **_changes(before, _environ_in(reply))}
    return {name: value for name, value in after.items() if value is not None}


def _without_slurm(environ: Mapping[str, str]) -> dict[str, str]:
    """So that a module does the same inside a job as outside."""
    return {name: value for name, value in environ.items() if not name.startswith(_WITHHELD)}


def _run_for_environ(lines: Iterable[str], environ: Mapping[str, str]) -> Reply:
    return _run(["{", *lines, "} >&2", "/usr/bin/env -0"], environ)


def _environ_in(reply: Reply) -> dict[str, str]:
    return dict(item.partition("=")[::2] for item in reply.out.split("\0") if item)


def _changes(before: Mapping[str, str], after: Mapping[str, str]) -> dict[str, str | None]:
    return {
        name: after.get(name)
        for name in {*before, *after}
        if after.get(name) != before.get(name) and name.isidentifier() and name not in _OF_THE_SHELL
    }


def _failure(names: Sequence[str], reply: Reply, environ: Mapping[str, str]) -> AccelError:
    said, _, name = reply.err.rstrip().rpartition(_FAILED)
    if name not in names:
        return AccelError(f"Loading {', '.join(names)} failed: {reply.complaint}")
    earlier = names[: list(names).index(name)]
    environ = load(earlier, environ)
    visible = available(environ)
    known = list(dict.fromkeys([*visible, *in_hierarchy(environ)]))

    def command(wanted: str) -> str:
        chain = [wanted] if wanted in visible else [*prerequisites(wanted, environ), wanted]
        words = [part for word in names for part in (chain if word == name else [word])]
        return "scons " + shlex.quote(f"modules={','.join(dict.fromkeys(words))}")

    meant = [module for module in known if f"{module}/".startswith(f"{name}/")]
    if meant and not set(meant) & set(visible):
        return AccelError(
            f"The module {name} can be loaded only after others.", f"Type: {command(meant[-1])}"
        )
    if meant:
        return AccelError(
            f"The module {name} cannot be loaded:",
            *(f"  {line.strip()}" for line in said.splitlines() if line.strip()),
            f"To see what it needs: module show {name}",
        )
    family = name.partition("/")[0].lower()
    families = nearest(family, {module.partition("/")[0] for module in known})
    related = [module for module in known if module.partition("/")[0] in families]
    close = [*nearest(name, related), *reversed(related)]
    close.sort(key=lambda module: module.partition("/")[0].lower() != family)
    if not (close := list(dict.fromkeys(close))[:5]):
        return AccelError(f"There is no module {name}.", "To list those there are: module avail")
    return AccelError(
        f"There is no module {name}. The nearest are {', '.join(close)}.",
        f"For example: {command(close[0])}",
    )


def available(environ: Mapping[str, str]) -> list[str]:
    """The modules that can be loaded now."""
    return _names(_query(["-t", "avail"], environ))


def in_hierarchy(environ: Mapping[str, str]) -> list[str]:
    """All of Lmod's modules, also those that show only once another is loaded."""
    is_lmod = "lmod" in os.path.basename(find_command(environ) or "")
    return _names(_query(["-t", "spider"], environ)) if is_lmod else []


def prerequisites(name: str, environ: Mapping[str, str]) -> list[str]:
    """The modules to load before one that is deeper in Lmod's hierarchy."""
    match = re.search(r"You will need to load[^\n]*\n\s*\n(.+)", _query(["spider", name], environ))
    return match[1].split() if match else []


def _query(words: Iterable[str], environ: Mapping[str, str]) -> str:
    """Empty if there is no module system, or it gives no answer."""
    plain = {**environ, "LMOD_REDIRECT": "no", "LMOD_PAGER": "none", "LMOD_TERM_WIDTH": "1000"}
    try:
        return _run([*_setup_lines([], environ), shlex.join(["module", *words])], plain).err
    except AccelError:
        return ""


def _names(listing: str) -> list[str]:
    """From rows such as `/opt/modules:`, `cuda/`, `cuda/12.4(default)` and `cuda/13.0 <L>`."""
    rows = re.findall(r"^(\w[^\s(:]*)(?:\(.*\))?(?: <.*>)? *$", listing, re.MULTILINE)
    return list(dict.fromkeys(row for row in rows if not row.endswith("/")))


def _run(lines: Iterable[str], environ: Mapping[str, str]) -> Reply:
    return ask(["/bin/bash", "-c", "\n".join(lines)], environ, timeout=60)


def _items(environ: Mapping[str, str], variable: str) -> list[str]:
    return [item for item in environ.get(variable, "").split(":") if item]


def _text_of(files: Iterable[str]) -> str:
    texts = []
    for file in files:
        with contextlib.suppress(OSError):
            texts.append(read_text(file))
    return "\n".join(texts)
