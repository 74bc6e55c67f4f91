"""The cache under damage and pressure: at worst a miss."""

import os
import random
import stat

import pytest
import zstandard

from scons_accel.stages.cache import StageCache, Totals, open_cache

KEY, OTHER = "a" * 32, "b" * 32


@pytest.mark.fast
def test_entry_that_is_cut_altered_or_misnamed_is_a_miss(tmp_path):
    cache = StageCache(tmp_path, 1 << 20)
    entry = {"code": b"mov.u32 %r1;\n" * 50, "output": b""}
    cache.put(KEY, entry)
    cache.put(OTHER, {"code": b"other"})
    assert cache.get(KEY) == entry
    path = tmp_path / "aa" / f"{KEY}.zst"
    whole = path.read_bytes()
    assert len(whole) < 300
    generator = random.Random(1)
    damaged = [whole[:size] for size in range(len(whole))]
    for at in range(len(whole)):
        damaged.append(
            whole[:at] + bytes([whole[at] ^ generator.randrange(1, 256)]) + whole[at + 1 :]
        )
    damaged.append(zstandard.compress(zstandard.decompress(whole).replace(b"r1", b"r2")))
    damaged.append((tmp_path / "bb" / f"{OTHER}.zst").read_bytes())
    for data in damaged:
        path.write_bytes(data)
        assert cache.get(KEY) in (None, entry)
    assert cache.get(KEY) is None


@pytest.mark.fast
def test_cap_drops_the_least_recently_used_and_only_its_own_files(tmp_path):
    cache = StageCache(tmp_path, 10_000)
    (tmp_path / "00").mkdir()
    foreign = [tmp_path / "00/thesis.tex", tmp_path / "notes.zst"]
    for path in foreign:
        path.write_bytes(b"x" * 20_000)
    keys = [f"{number:032x}" for number in range(30)]
    for age, key in enumerate(keys):
        size = cache.put(key, {"code": random.Random(key).randbytes(1000)})
        os.utime(tmp_path / "00" / f"{key}.zst", (age, age))
        assert cache.get(keys[0])
        cache.account(Totals(1, 1, size))
        assert sum(info.st_size for _, info in cache.files()) <= 10_000
    assert (bool(cache.get(keys[1])), bool(cache.get(keys[-1]))) == (False, True)
    assert cache.totals()[:2] == (30, 30)
    cache.clear()
    assert [path for path in tmp_path.rglob("*") if path.is_file()] in (foreign, foreign[::-1])


@pytest.mark.fast
def test_full_disk(tmp_path, monkeypatch):
    cache = StageCache(tmp_path, 1 << 20)
    (tmp_path / "aa").mkdir()
    (tmp_path / "ledger").symlink_to("/dev/full")
    (tmp_path / "aa" / f"{KEY}.zst.{'00' * 6}.tmp").symlink_to("/dev/full")
    monkeypatch.setattr(os, "urandom", bytes)
    assert cache.put(KEY, {"code": b"x"}) == 0
    cache.account(Totals(0, 1, 0))
    assert list(tmp_path.glob("aa/*")) == []


@pytest.mark.fast
def test_cache_is_private_and_one_that_others_can_write_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setenv("SCONS_ACCEL_CACHE", str(tmp_path / "new"))
    assert stat.S_IMODE(open_cache().folder.stat().st_mode) == 0o700
    (tmp_path / "open/stages").mkdir(parents=True)
    (tmp_path / "open/stages").chmod(0o777)
    monkeypatch.setenv("SCONS_ACCEL_CACHE", str(tmp_path / "open"))
    assert open_cache() is None


@pytest.mark.parametrize(
    ("variables", "status", "says"),
    [
        ({"SCONS_ACCEL_CACHE_SIZE": "1.5g"}, 0, "of 1536 MiB"),
        ({"SCONS_ACCEL_CACHE_SIZE": "lots"}, 2, "which is not a size"),
        ({"SCONS_ACCEL_CACHE": "off"}, 0, "The cache is off"),
        ({"SCONS_ACCEL_CACHE": "/dev/null/x"}, 2, "export SCONS_ACCEL_CACHE=DIR"),
    ],
)
def test_cache_command(project, variables, status, says):
    assert says in project.cli("cache", status=status, **variables).text
