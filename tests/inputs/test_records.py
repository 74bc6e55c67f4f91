"""What is kept of a compile's inputs, and how they are found."""

import random
from pathlib import Path

import pytest

from scons_accel.inputs.compiler import CompilerCommand
from scons_accel.inputs.journal import Journal
from scons_accel.inputs.records import Records
from scons_accel.inputs.watch import Watch
from scons_accel.source.lookups import looked_for
from scons_accel.toolchain.host import Compiler

pytestmark = pytest.mark.fast


@pytest.fixture(autouse=True)
def own_folder(project, monkeypatch):
    monkeypatch.chdir(project.path)


@pytest.mark.parametrize("seed", range(10))
def test_a_target_is_stale_exactly_when_an_input_differs(seed):
    """In each round headers change, and two builds that overlap compile a target each."""
    generator = random.Random(seed)
    headers, targets = [f"{n}.h" for n in range(8)], [f"{n}.o" for n in range(5)]
    now, seen = dict.fromkeys(headers), {}
    for step in range(1, 25):
        header = generator.choice(headers)
        now[header] = text = generator.choice([None, "a", "bb"])
        Path(header).unlink(missing_ok=True)
        if text:
            Path(header).write_text(text)
        builds = [Records(Path("records")), Records(Path("records"))]
        for target in targets:
            holds = target in seen and seen[target].items() <= now.items()
            assert (builds[0].why_stale(target) is None) == holds, step
        for build, target in zip(builds, generator.sample(targets, 2), strict=True):
            seen[target] = {name: now[name] for name in generator.sample(headers, 3)}
            Path(target).touch()
            build.set(target, map(build.observe, seen[target]))
            build.save()


def test_a_header_that_the_build_writes_is_looked_at_again():
    records = Records(Path("records"))
    records.set("a.o", [records.observe("made.h")])
    assert records.why_stale("a.o") is None
    Path("made.h").touch()
    records.built("made.h")
    assert records.why_stale("a.o") == "`made.h' is new"


def test_a_target_is_unfinished_until_its_signature_is_written(project):
    project.write({"a.o": "", "b.o": ""})
    killed = Journal(Path("journal"))
    killed.begin("a.o", "b.o", "never written.o")
    killed.finish("a.o")
    later = Journal(Path("journal"))
    assert later.unfinished == {"a.o", "b.o", "never written.o"}
    later.finish("a.o")
    later.settle()
    assert Journal(Path("journal")).unfinished == {"b.o"}


def test_every_place_where_a_header_could_appear(project):
    project.write({"src/m.c": '#include "a.h"\n#if __has_include(<sub/b.h>)\n#endif\n'})
    paths = looked_for("src/m.c", [], ["one", "made"], ["-include", "c.h"], "made/sub/".__eq__)
    assert paths >= {"src/a.h", "one/a.h", "made/a.h", "c.h", "one/c.h", "one/sub/", "made/sub/b.h"}
    assert not paths & {"one/sub/b.h", "src/sub/b.h"}


def test_the_source_is_searched_for_only_where_a_macro_may_name_it(project):
    project.write({"plain.c": "", "again.c": "#include SELF\n"})
    assert "one/plain.c" not in looked_for("plain.c", ["plain.c"], ["one", "."], [])
    assert "one/again.c" in looked_for("again.c", ["again.c"], ["one", "."], [])


@pytest.mark.parametrize(
    ("saved", "is_recorded"), [("notes", True), ("m.c", False), ("early/a.h", False)]
)
def test_a_compile_is_not_recorded_if_an_input_was_saved_meanwhile(project, saved, is_recorded):
    project.write({"m.c": "#include <a.h>\n", "late/a.h": ""})
    host = Compiler("cc", (), "other", "", (), (), "", "", "cc")
    journal = Journal(Path("journal"))
    written = journal.begin("earlier")
    while journal.begin("earlier") == written:
        pass  # The file system's clock is coarse.
    command = CompilerCommand(["cc", "-Iearly", "-Ilate"], {}, "c", host)
    watch = Watch(command, ["m.c"], (), lambda: journal.begin("m.o"))
    project.write({saved: "// Saved."})
    facts = watch.facts(["m.c", "late/a.h"], Records(Path("records")), lambda folder: False)
    present = {fact.path: bool(fact.digest) for fact in facts if fact.path.endswith("/a.h")}
    assert present == ({"early/a.h": False, "late/a.h": True} if is_recorded else {})
