"""The reader of nvcc's command line, against nvcc itself."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from scons_accel.errors import AccelError
from scons_accel.source.nvcc_options import read_options, with_flag_variables
from support import CUDA12, CUDA13, SYSTEM, need


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def steps(words, **variables):
    """The commands that nvcc would run."""
    Path("k.cu").touch()
    argv = [need(CUDA13 / "bin/nvcc"), "--dryrun", "-E", "k.cu", *words]
    done = subprocess.run(argv, env=SYSTEM | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return re.sub(r"(?m)^#\$ NVCC_\w+=.*\n", "", done.stderr)


@pytest.mark.parametrize("toolkit", [CUDA13, CUDA12], ids=["cuda13", "cuda12"])
def test_each_option_of_the_help_is_read_in_every_spelling(toolkit):
    text = subprocess.check_output([need(toolkit / "bin/nvcc"), "--help"], text=True)
    listed = re.findall(r"(?m)^--(\S+) +(.*?) *\((-\S+)\) *$", text)
    assert len(listed) > 100
    for long, argument, short in listed:
        name = "relocatable-link" if short == "-r" else long  # CUDA 13 renamed it.
        for spelling in (f"--{long}", short):
            if argument or name in ("dependency-output", "qpp-config"):
                values = ["a", "b"] if argument.endswith("...") else ["a,b"]
                assert read_options([spelling, "a,b"]).values(name) == values
                assert read_options([f"{spelling}=a,b"]).values(name) == values
            else:
                assert [option.name for option in read_options([spelling, "x"]).given] == [name, ""]


@pytest.mark.fast
def test_a_prefix_or_a_value_is_not_an_option():
    options = read_options(["-Ofc=min", "-lineinfo", "-Xptxas", "-O1", "-Xcudafe", "-std=c++11"])
    assert not options.has("optimize", "library", "std")
    options = read_options(["-O", "1", "-O2", "-lm", "-DA=1,B=2\\,3"])
    assert options.last("optimize") == "2"
    assert options.values("library") == ["m"]
    assert options.values("define-macro") == ["A=1", "B=2,3"]


@pytest.mark.parametrize(
    "text",
    [
        '-DA="x y" -DB',
        r"-DA=x\ y",
        r"-DA=\"x\"",
        r'-DA=\\"x y\\"',
        r"-DA=\\\"x\\\"",
        r"-DA=a\\,b -DB=a\,b",
        '-DA="a,b" "-DB=c,d"',
        r'-DA="a\"b c"',
        r"-DA=\\\\x -DB=\x",
        "-DA='x'",
        "-DA\r\n-DB\t-D\nC\n",
        '-I"a b" -I "c d" -Xcompiler "-Wall -Wextra"',
        "",
    ],
)
def test_an_options_file_is_unquoted_as_nvcc_does(text):
    Path("flags").write_bytes(text.encode())
    options = read_options(["-optf", "flags"])
    assert not options.has("options-file")
    assert steps(options.words) == steps(["-optf", "flags"])


def test_nested_files_count_from_the_working_folder():
    os.mkdir("sub")
    for name, text in {"sub/a": "-DA -optf=b -DC", "sub/b": "-DWRONG", "b": "-DB"}.items():
        Path(name).write_text(text)
    words = ["-DFIRST", "--options-file", "sub/a,b", '-optf="b"', "-DLAST"]
    options = read_options(words)
    assert options.files == ("sub/a", "b")
    assert options.values("define-macro") == ["FIRST", "A", "B", "C", "B", "B", "LAST"]
    assert steps(options.words) == steps(words)
    assert read_options(["-optf=b"], "sub").words == ["-DWRONG"]


@pytest.mark.fast
def test_a_missing_file_is_left_for_nvcc_and_a_circle_is_an_error():
    options = read_options(["-optf", "missing"])
    assert (options.files, options.words) == (("missing",), ["--options-file=missing"])
    Path("circle").write_text("-optf circle")
    with pytest.raises(AccelError, match="circle includes itself"):
        read_options(["-optf", "circle"])


@pytest.mark.parametrize("text", ['-DA="x y"  -DB', r"-DA=a\,b", '-I "a b"'])
def test_the_flag_variables_are_split_as_nvcc_does(text):
    variables = {"NVCC_PREPEND_FLAGS": "-DFIRST", "NVCC_APPEND_FLAGS": text}
    assert steps(with_flag_variables(["-DOWN"], variables)) == steps(["-DOWN"], **variables)


def test_a_byte_order_mark_is_named(tmp_path):
    (tmp_path / "saved").write_bytes(b"\xef\xbb\xbf-DA=1\r\n")
    with pytest.raises(AccelError, match="saved begins with a byte order mark"):
        read_options(["-optf", "saved"], str(tmp_path))
