"""Reading what GNU make prints under OPTIONS: the rules that it would run, and its data base.

# make[1]: Entering directory '/a/b'
Makefile:12: update target 'a.o' due to: a.c
gcc -c a.c
# Make data base, printed on Mon Jan  4 10:00:00 2027
...
# Files
a.o: a.c a.h | build
#  Implicit rule search has been done.
...
# Finished Make data base on Mon Jan  4 10:00:00 2027
"""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace

from scons_accel.convert.recipes import Command

OPTIONS = """--dry-run --always-make --keep-going --print-directory --print-data-base --trace
    -j1""".split()
_MESSAGE = re.compile(r"(?:# )?g?make(?:\[\d+\])?: (?:(Entering|Leaving) directory '(.*)'$)?")
_TRACE = re.compile(r"(.+?): (?:update target '(.*?)' due to:.*|target '(.*)' does not exist)")
_DATA_BASE = re.compile(r"(?ms)^# Make data base, printed on .*?^# Finished Make data base[^\n]*")
_ENTRY = re.compile(r"(?m)^([^#\t\n].*?)::?(?: (.*))?\n((?:#.*\n)+)")
_VARIABLE = re.compile(r"(?m)^# (?:makefile|command line|'override').*\n(\w+) :?= (.*)")
_DEPENDENCY_FILE = re.compile(r".*\.(d|dep|deps|depend)")


@dataclass
class Rule:
    target: str
    folder: str
    place: str
    """How a note names it: for a Makefile, the file and line."""
    lines: list[str] = field(default_factory=list)
    commands: list[Command] = field(default_factory=list)
    """Those of its lines. `read` leaves them to its caller, which may first change the lines."""
    prerequisites: list[str] = field(default_factory=list)
    is_phony: bool = False


@dataclass
class DryRun:
    rules: list[Rule] = field(default_factory=list)
    """In order. The rules of a recursive make split the rule that starts it in two."""
    goals: list[str] = field(default_factory=list)
    """The targets of the top makefile that have a recipe and were not made."""
    variables: dict[str, str] = field(default_factory=dict)
    """Those that makefiles set."""


def read(output: str, folder: str, top: str) -> DryRun:
    run = DryRun()
    bases = iter(_DATA_BASE.findall(output))
    stack: list[tuple[str, list[Rule]]] = [(folder, [])]  # Each make's folder, and its rules.
    for line in _DATA_BASE.sub("\0", output).replace("\\\n", "").split("\n"):
        folder, rules = stack[-1]
        if line == "\0":
            _complete(rules, next(bases), run)
            rules.clear()
        elif message := _MESSAGE.match(line):
            if message[1] == "Entering":
                stack.append((message[2], []))
            elif message[1] and len(stack) > 1:
                stack.pop()
                outer = stack[-1][1]
                outer += [replace(rule, lines=[]) for rule in outer[-1:]]
                run.rules += outer[-1:]
        elif trace := _TRACE.fullmatch(line):
            place = os.path.relpath(os.path.join(folder, trace[1]), top)
            rules.append(Rule(trace[2] or trace[3], folder, place))
            run.rules.append(rules[-1])
        elif rules and line.strip() and not line.startswith("#"):
            rules[-1].lines.append(line)
    run.rules = [rule for rule in run.rules if not _DEPENDENCY_FILE.fullmatch(rule.target)]
    return run


def _complete(rules: list[Rule], base: str, run: DryRun) -> None:
    """Add what the data base says. The top make's comes last."""
    variables, _, files = base.partition("\n# Files\n")
    entries = {name: (needs, remarks) for name, needs, remarks in _ENTRY.findall(files)}
    phony = {name for name, (_, remarks) in entries.items() if "#  Phony target" in remarks}
    for rule in rules:
        needs = entries.get(rule.target, ("", ""))[0].partition("|")[0]
        rule.prerequisites = [name for name in _names(needs, entries) if name not in phony]
        rule.is_phony = rule.target in phony
        if ".ONESHELL" in entries:
            rule.lines = ["\n".join(rule.lines)]
    run.variables.update(_VARIABLE.findall(variables))
    run.goals = sorted(
        name
        for name, (_, remarks) in entries.items()
        if "recipe to execute (from" in remarks and "File has not been updated" in remarks
    )


def _names(text: str, known: Collection[str]) -> Iterator[str]:
    """The data base does not mark a blank inside a name, but each name has an entry."""
    name = ""
    for word in text.split():
        name = f"{name} {word}" if name else word
        if name in known:
            yield name
            name = ""
    yield from name.split()
