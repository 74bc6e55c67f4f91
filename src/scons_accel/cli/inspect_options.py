"""The options of `scons-accel inspect`. `scons inspect=` takes its words from the same table."""

import argparse
import re
import sys
from typing import NoReturn

from scons_accel.binary.kernel import MOST_THREADS
from scons_accel.binary.selection import SORT_KEYS
from scons_accel.errors import AccelError, did_you_mean

# Names; the name of the value, or None for a switch; help.
Option = tuple[str, str | None, str]

REPORT: tuple[Option, ...] = (
    ("--kernel", "TEXT", "only kernels with this in their names; * and ? are wildcards"),
    ("--gpu-architecture -arch --arch", "ARCH", "only code for these architectures"),
    ("--sort", "KEY", f"order kernels by {', '.join(SORT_KEYS)}"),
    ("--limit", "N", "rows in each list: a number, or all"),
    ("--threads", "N", "the block size at which occupancy is worked out"),
    ("--spills", None, "show register spills, which the stack figure mixes with local arrays"),
    ("--totals", "BY", "add up the code by template, by object, or template,object"),
    ("--short-names", None, "names with template arguments, but no parameters or namespaces"),
    ("--gpu", "GPU", "will it run on these: 90, A100, native? Exits 1 if not"),
    ("--driver", "VERSION", "with --gpu: the driver there, such as 535"),
    ("--against", "OLD", "show how the kernels differ from those of an older build"),
    ("--threshold", "LIMITS", "with --against: exit 1 on growth past 5%% or registers=0,size=10%%"),
    ("--json", None, "print JSON"),
    ("--output", "FILE", "write to this file instead of stdout"),
    ("--color", "WHEN", "auto, always or never"),
)
CUOBJDUMP: tuple[Option, ...] = (
    ("--list-elf -lelf", None, "list the cubins"),
    ("--list-ptx -lptx", None, "list the PTX files"),
    ("--dump-ptx -ptx", None, "print the PTX"),
    ("--dump-resource-usage -res-usage", None, "print each function's registers and memory"),
    ("--dump-elf-symbols -symbols", None, "print the symbols of each cubin"),
    ("--dump-sass -sass", None, "disassemble, with NVIDIA's nvdisasm"),
    ("--extract-elf -xelf", "NAME", "write the cubins with this in their names, or all"),
    ("--extract-ptx -xptx", "NAME", "write the PTX files with this in their names, or all"),
    ("--function -fun", "NAME", "only these functions, by mangled name"),
    ("--all-fatbin -all", None, "also the relocatable code in a linked file"),
    ("--headers", None, "only the header of each image, as cuobjdump with no option"),
    ("--hidden", None, "also code in other sections, and GCC's offload PTX"),
    ("--output-dir", "FOLDER", "where to extract (default: here)"),
)
_FOR_BOTH = ("--gpu-architecture", "--output", "--color")
_NOT_FOR_VERDICTS = (
    "--kernel",
    "--gpu-architecture",
    "--sort",
    "--threads",
    "--spills",
    "--totals",
    "--short-names",
)
_HELP = "scons-accel inspect --help lists the options."


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise AccelError(f"{message}.", _HELP)


def parse(argv: list[str]) -> argparse.Namespace:
    """An option with a value gives a list, with an item for each time that it was given."""
    parser = _Parser(
        prog="scons-accel inspect",
        usage="%(prog)s [OPTION...] FILE...",
        description="Show the GPU code in programs, libraries, wheels, objects, cubins and PTX.",
        epilog="Exits 0 for yes, 1 for no, and 2 for bad input or if it cannot tell.",
        allow_abbrev=False,
    )
    parser.add_argument("files", nargs="*", metavar="FILE", help=argparse.SUPPRESS)
    for title, options in (("the report", REPORT), ("as cuobjdump", CUOBJDUMP)):
        group = parser.add_argument_group(title)
        for names, value, text in options:
            if value:
                group.add_argument(*names.split(), action="append", metavar=value, help=text)
            else:
                group.add_argument(*names.split(), action="store_true", help=text)
    known = [name for names, _, _ in REPORT + CUOBJDUMP for name in names.split()]
    for word in argv[: argv.index("--") if "--" in argv else None]:
        name = word.partition("=")[0]
        if re.match("--?[a-zA-Z]", name) and name not in (*known, "-h", "--help"):
            raise AccelError(f"{name} is not an option.", did_you_mean(name, known) or _HELP)
    parsed = parser.parse_intermixed_args(argv)
    if not parsed.files:
        parser.error("name a file to inspect")
    _check_combination(parsed)
    return parsed


def given(parsed: argparse.Namespace, options: tuple[Option, ...]) -> list[str]:
    """The first name of each of these options that was used."""
    firsts = (names.split()[0] for names, _, _ in options)
    return [name for name in firsts if getattr(parsed, name[2:].replace("-", "_"))]


def _check_combination(parsed: argparse.Namespace) -> None:
    dumps = given(parsed, CUOBJDUMP)
    clashes = [name for name in given(parsed, REPORT) if name not in _FOR_BOTH]
    if dumps and clashes:
        raise AccelError(
            f"{dumps[0]} gives cuobjdump's text, and {clashes[0]} is for the report.",
            "Leave out one of them.",
        )
    unused = [name for name in given(parsed, REPORT) if name in _NOT_FOR_VERDICTS]
    if unused and parsed.gpu and not (parsed.json or parsed.against):
        raise AccelError(f"--gpu judges the whole file, so {unused[0]} does nothing with it.")
    if parsed.totals and parsed.against and not parsed.json:
        raise AccelError("--against prints only what differs, so --totals does nothing with it.")
    if parsed.driver and not parsed.gpu:
        raise AccelError("--driver does nothing without --gpu.")
    if parsed.threshold and not parsed.against:
        raise AccelError("--threshold does nothing without --against.")
    if parsed.output_dir and not (parsed.extract_elf or parsed.extract_ptx):
        raise AccelError("--output-dir does nothing without -xelf or -xptx.")


def choice(name: str, values: list[str] | None, choices: tuple[str, ...]) -> str | None:
    if values and values[-1] not in choices:
        raise AccelError(f"{name} is one of {', '.join(choices)}; not {values[-1]!r}.")
    return values[-1] if values else None


def _number(values: list[str] | None, most: int, complaint: str) -> int | None:
    if values and not (values[-1].isdecimal() and 0 < int(values[-1][:20]) <= most):
        raise AccelError(f"{complaint}; not {values[-1]!r}.")
    return int(values[-1]) if values else None


def limit(values: list[str] | None) -> int | None:
    if values and values[-1] == "all":
        return sys.maxsize
    return _number(values, sys.maxsize, "--limit is a number from 1 up, or all")


def threads(values: list[str] | None) -> int | None:
    return _number(values, MOST_THREADS, f"--threads is a number from 1 to {MOST_THREADS}")


def driver(values: list[str] | None) -> int | None:
    if not values:
        return None
    branch = values[-1].lower().removeprefix("r").partition(".")[0]
    if not (branch.isdecimal() and len(branch) == 3):
        raise AccelError(
            f"--driver is a driver's version, such as 535 or 535.104.05; not {values[-1]!r}.",
            "nvidia-smi on the GPU's node shows it.",
        )
    return int(branch)
