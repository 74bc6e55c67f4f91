"""The manual's SConstructs are built, its commands run, and its links followed."""

import re
import shlex
import shutil

import pytest

from support import HEADER, KERNEL, ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# The tests of these pages' own areas run their commands, with a cluster, a Makefile or old builds.
COMMANDS_RUN_HERE = ("cuda.md", "stages.md", "inspect.md")
HAVE_THEIR_OWN_TESTS = ("README.md", "tutorial.md", "idioms.md")
NEEDS_A_SITE = re.compile(r"MODULES|capsmc")
SOURCE_NAME = re.compile(r"""["']([\w/]+\.(?:c|cpp|cu|cl|f90|dat))["']""")


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())


def source(name, *, is_main):
    stem = re.sub(r"\W", "_", name)
    if name.endswith(".f90"):
        return f"program {stem}\nend\n" if is_main else f"subroutine {stem}\nend\n"
    if name.endswith(".cl"):
        return "kernel void k() {}\n"
    kernel = KERNEL.replace("kernel", stem) if name.endswith(".cu") else ""
    return kernel + f"int {'main' if is_main else stem}(void) {{ return 0; }}\n"


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(text, id=f"{page.stem}-{number}")
        for page in PAGES
        if page.name not in HAVE_THEIR_OWN_TESTS
        for number, text in enumerate(blocks(page, "python"))
        if "env" in text
    ],
)
def test_sconstruct(project, text):
    names = [name for name in SOURCE_NAME.findall(text) if not name.startswith("results/")]
    main = next((name for name in names if name.startswith("main")), names[0] if names else None)
    project.write({name: source(name, is_main=name == main) for name in names})
    project.write({"src/app.c": source("app.c", is_main=True), "include/empty.h": ""})
    project.write({"SConstruct": text if "Environment(" in text else HEADER + text})
    project.scons("-j2", "-c" if NEEDS_A_SITE.search(text) else "-s")
    if not NEEDS_A_SITE.search(text):
        project.scons("-q")


def test_commands(project):
    shutil.copytree(ROOT / "example_projects/saxpy", project.path, dirs_exist_ok=True)
    project.environ["SCONS_ACCEL_CACHE"] = str(project / "cache")
    project.scons("gpu_archs=80,90")
    for copy in ("build/app", "old/app"):
        (project / copy).parent.mkdir(exist_ok=True)
        shutil.copy(project / "build/saxpy", project / copy)
    lines = [
        line.partition(" > ")[0]
        for page in PAGES
        if page.name in COMMANDS_RUN_HERE
        for block in blocks(page, "sh")
        for line in block.splitlines()
        if line.startswith("scons")
    ]
    assert len(lines) > 5
    for line in lines:
        program, *words = shlex.split(line.replace("FILE...", "build/saxpy"), comments=True)
        (project.scons if program == "scons" else project.cli)(*words)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]
