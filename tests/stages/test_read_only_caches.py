"""SCONS_ACCEL_CACHE_READ, and opening a cache to a group."""

import os
import stat
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest

from scons_accel.cli import main
from scons_accel.stages.cache import Totals, open_cache
from support import KERNEL, Project, need

KEY, OTHER = "a" * 32, "b" * 32
ENTRY = {"code": b"theirs"}


def states(folder):
    infos = {path: path.stat() for path in (folder, *folder.rglob("*"))}
    return {path: (info.st_mtime_ns, info.st_ctime_ns) for path, info in infos.items()}


def modes(folder):
    return {stat.filemode(path.stat().st_mode) for path in folder.glob("stages/??/**/*")} | {
        stat.filemode(path.stat().st_mode) for path in (folder, *folder.glob("stages/??"))
    }


@pytest.fixture
def umask():
    before = os.umask(0o022)
    yield os.umask
    os.umask(before)


@pytest.fixture
def theirs(tmp_path, monkeypatch):
    """A cache with one entry, which is named for reading."""
    monkeypatch.setenv("SCONS_ACCEL_CACHE", str(tmp_path / "theirs"))
    open_cache().put(KEY, ENTRY)
    monkeypatch.setenv("SCONS_ACCEL_CACHE", str(tmp_path / "mine"))
    monkeypatch.setenv("SCONS_ACCEL_CACHE_READ", f":{tmp_path}/missing:{tmp_path}/theirs")
    return tmp_path / "theirs"


@pytest.mark.fast
@pytest.mark.parametrize("own", ["mine", "file/unusable"])
def test_it_is_read_and_never_touched(theirs, monkeypatch, own):
    (theirs.parent / "file").touch()
    monkeypatch.setenv("SCONS_ACCEL_CACHE", str(theirs.parent / own))
    before, cache = states(theirs), open_cache()
    assert (cache.get(KEY), cache.get(OTHER)) == (ENTRY, None)
    cache.account(Totals(1, 1, cache.put(OTHER, ENTRY)))
    assert states(theirs) == before and not (theirs.parent / "missing").exists()


@pytest.mark.fast
def test_damaged_or_writable_entry_is_a_miss_and_the_next_cache_is_asked(theirs):
    cache = open_cache()
    cache.put(KEY, {"code": b"mine"})
    assert cache.get(KEY) == {"code": b"mine"}
    next(cache.files())[0].write_bytes(b"damaged")
    assert cache.get(KEY) == ENTRY
    next(theirs.rglob("*.zst")).chmod(0o660)
    assert cache.get(KEY) is None


@pytest.mark.fast
@pytest.mark.parametrize("folder", [".", "stages"])
def test_one_that_others_may_write_is_refused(theirs, capsys, folder):
    (theirs / folder).chmod(0o770)
    assert open_cache().get(KEY) is None
    assert main(["cache"]) == 0 and "others than its owner may write" in capsys.readouterr().out


@pytest.mark.fast
def test_off_reads_nothing(theirs, monkeypatch):
    monkeypatch.setenv("SCONS_ACCEL_CACHE", "off")
    assert open_cache() is None


@pytest.mark.fast
def test_the_command_shows_each(theirs, monkeypatch, capsys):
    top = theirs.parent
    monkeypatch.setenv("SCONS_ACCEL_CACHE_READ", f"{theirs}:{top}/gone:{top}/work:near:{top}/mine")
    assert main(["cache"]) == 0
    lines = [line for line in capsys.readouterr().out.splitlines() if line.startswith("Reads")]
    expected = [f"{theirs}: 1 entries", "No such file", "holds no cache", "Give its whole path"]
    assert all(words in line for words, line in zip(expected, lines, strict=True))


@pytest.mark.fast
@pytest.mark.parametrize("mask", [0o077, 0o000])
def test_a_shared_cache_has_the_same_modes_under_any_umask(fresh_cache, umask, capsys, mask):
    umask(mask)
    open_cache().put(KEY, ENTRY)
    assert modes(fresh_cache.parent) == {"drwx------", "-rw-------"}
    assert main(["cache", "--share", str(os.getegid())]) == 0
    assert "Readers  group" in capsys.readouterr().out
    open_cache().put(OTHER, ENTRY)
    assert modes(fresh_cache.parent) == {"drwxr-s---", "-rw-r-----"}
    assert main(["cache", "--unshare"]) == 0 and "you alone" in capsys.readouterr().out
    assert not fresh_cache.stat().st_mode & 0o077


@pytest.mark.fast
def test_sharing_opens_nothing_else(fresh_cache, umask, capsys):
    assert main(["cache", "--share", "no such group"]) == 2
    assert "There is no group" in capsys.readouterr().err
    (fresh_cache.parent / "thesis.tex").touch()
    assert main(["cache", "--share", str(os.getegid())]) == 2
    assert "would also open thesis.tex" in capsys.readouterr().err
    assert modes(fresh_cache.parent) == {"drwx------"}


def test_a_build_says_once_that_one_is_missing(project):
    project.write({"a.cu": KERNEL, "b.cu": KERNEL})
    project.sconstruct("env.Object(['a.cu', 'b.cu'])")
    project.environ["SCONS_ACCEL_CACHE_READ"] = project / "missing"
    assert project.scons().text.count("is not used") == 1
    launched = [project.cli("nvcc", "-cubin", name).text for name in ("a.cu", "b.cu")]
    assert [text.count("is not used") for text in launched] == [1, 0]


class User(Project):
    """A checkout, a home and a cache of a user who is in the group 61000."""

    def __init__(self, top, number, language):
        super().__init__(top / str(number), top / str(number) / "cache")
        self.write({"k.cu": KERNEL})
        os.chown(self.path, number, number)
        self._become = [need("setpriv"), f"--reuid={number}", f"--regid={number}", "--groups=61000"]
        self.environ |= {"HOME": self.path, "LC_ALL": None, "LANG": language}
        self.environ["PYTHONPATH"] += f":{sysconfig.get_path('purelib')}"
        # The tests' own Python may be in root's home.
        self._python = f"python3.{sys.version_info.minor}"
        self.environ["PATH"] += f":{os.path.dirname(sys.executable)}"

    def cli(self, *words, **options):
        return self.run(*self._become, self._python, "-m", "scons_accel", *words, **options)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as two users")
def test_second_user_in_a_second_checkout_compiles_nothing(umask):
    with tempfile.TemporaryDirectory(dir="/tmp") as top:
        os.chmod(top, 0o755)
        owner, reader = User(Path(top), 61001, "C.UTF-8"), User(Path(top), 61002, "POSIX")
        if owner.cli("nvcc", "--version", status=None).returncode:
            pytest.skip("other users cannot reach this checkout")
        umask(0o077)
        reader.environ["SCONS_ACCEL_CACHE_READ"] = owner / "cache"
        assert "be in the group" in owner.cli("cache", "--share", "61003", status=2).text
        assert "you may not read it" in reader.cli("cache").text
        assert "Readers  group 61000\n" in owner.cli("cache", "--share", "61000").text
        for user in (owner, reader):
            assert user.cli("nvcc", "-c", "k.cu").text == ""
        assert "Hits     0\n" in owner.cli("cache").text
        totals = reader.cli("cache").text
        assert "Misses   0\n" in totals and "Hits     0\n" not in totals
        assert (owner / "k.o").read_bytes() == (reader / "k.o").read_bytes()
