"""Reading nvcc's dry run and preprocessed text."""

from pathlib import Path

import pytest

from scons_accel.stages.plan import Unstageable, parse
from scons_accel.stages.texts import Text

pytestmark = pytest.mark.fast

DRY_RUN = (Path(__file__).parent / "sources/dryrun-13.0.txt").read_text()


def test_the_stages_of_an_object():
    plan = parse(DRY_RUN, "/scratch", "/cuda")
    assert (plan.source, plan.target, plan.stub) == ("k.cu", "k.o", "k.cudafe1.stub.c")
    assert [(d.arch, d.preprocess.output, d.ptxas[0].output) for d in plan.devices] == [
        ("80", "/scratch/k.compute_80.cpp1.ii", "/scratch/k.compute_80.cubin"),
        ("90", "/scratch/k.compute_90.cpp1.ii", "/scratch/k.compute_90.sm_90.cubin"),
    ]
    assert plan.host.stub_from.cicc.argv[0] == "/cuda/bin/../nvvm/bin/cicc"
    assert (plan.host.stub_from.arch, plan.self_contained) == ("90", True)


def test_a_stage_that_reads_a_file_of_its_own_is_not_self_contained():
    Path("knobs").touch()
    text = DRY_RUN.replace("#$ ptxas", "#$ ptxas --options-file=knobs")
    assert not parse(text, "/scratch", "/cuda").self_contained


@pytest.mark.parametrize(
    ("old", "new", "why"),
    [
        ("#$ fatbinary", "#$ tileiras", "not the usual ones"),
        ("#$ ptxas", "#$ true; ptxas", "only a shell could run"),
        ("#$ PTXAS_FLAGS=", "nvcc fatal", "nvcc said"),
        (" -E ", " -E -P ", "-P hides"),
        ("_HERE_=/cuda/", "_HERE_=/other/", "another toolkit"),
        ('-o "k.o"', '-o "/dev/null"', "not a regular file"),
        ('-o "k.o"', '-o "missing/k.o"', "cannot be written"),
        ('-o "/scratch/k.compute_80.ptx"', "-o other.ptx", "not connected"),
    ],
)
def test_any_other_dry_run_is_refused(old, new, why):
    with pytest.raises(Unstageable, match=why):
        parse(DRY_RUN.replace(old, new), "/scratch", "/cuda")


@pytest.mark.parametrize(
    ("text", "may_move"),
    [
        (b"int a;%bint b;", True),
        (b"int a = __builtin_LINE();%bint b;", False),
        (b'auto s = R"x(a)"%b)x";', False),
        (b'auto s = COLOR"(";\nauto t = R"(a%b)";', False),
    ],
)
def test_blank_lines_and_markers_count_only_where_code_can_see_them(text, may_move):
    gaps = (b"\n", b"\n \n\n", b'\n# 40 "k.cu"\n')
    assert len({Text(text % gap).tokens for gap in gaps}) == (1 if may_move else 3)
    assert Text(text % b"\n").tokens != Text(text % b"\n;\n").tokens
