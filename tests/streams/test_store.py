"""The local copy of a partition, in RocksDB's two column families."""

import asyncio
import os
import random
import shutil
from contextlib import closing

import pytest
import rocksdict

from nextpick.streams.state.store import Mark, Store, StoreFailure


def test_heads_and_other_keys_are_one_table(tmp_path):
    table = {key: key * 2 for key in (b"a", b"h1", b"h2", b"h3", b"j1", b"s1")}
    with closing(Store(tmp_path)) as store:
        store.write(table)
        store.write({b"h2": None, b"j1": None}, Mark(7, "one", 2))
    with closing(Store(tmp_path)) as store:
        assert [store.get(key) for key in (b"h1", b"h2", b"s1")] == [b"h1h1", None, b"s1s1"]
        assert [key for key, _ in store.scan(b"a", b"z", 9)] == [b"a", b"h1", b"h3", b"s1"]
        assert [key for key, _ in store.scan(b"a", b"z", 2)] == [b"a", b"h1"]
        assert store.mark() == Mark(7, "one", 2)


@pytest.mark.parametrize("flushed", ["_heads", "_rest"])
def test_after_a_crash_the_mark_is_that_of_the_family_that_is_behind(tmp_path, flushed):
    with closing(Store(tmp_path / "live")) as store:
        store.write({b"h1": b"old", b"s1": b"old"}, Mark(1, "one", 0))
    with closing(Store(tmp_path / "live")) as store:
        store.write({b"h1": b"new", b"s1": b"new"}, Mark(2, "one", 0))
        getattr(store, flushed).flush()
        shutil.copytree(tmp_path / "live", tmp_path / "crashed")
    with closing(Store(tmp_path / "crashed")) as store:
        assert {store.get(b"h1"), store.get(b"s1")} == {b"old", b"new"}
        assert store.mark().offset == 1


def test_a_folder_from_before_heads_had_a_family_is_not_trusted(tmp_path):
    with closing(rocksdict.Rdict(str(tmp_path), rocksdict.Options(raw_mode=True))) as old:
        old[b"h1"], old[b"\0mark"] = b"head", b'{"offset": 1, "lineage": "one", "erasures": 0}'
    with closing(Store(tmp_path)) as store:
        assert store.mark() is None and store.scan(b"", b"\xff", 1)


def test_a_scrub_clears_the_files_of_both_families(tmp_path):
    def copies():
        return sum(file.read_bytes().count(b"secret") for file in tmp_path.glob("*.sst"))

    with closing(Store(tmp_path)) as store:
        store.write({b"h1": b"secret", b"s1": b"secret"}, Mark(1, "one", 0))
    assert copies() == 2
    with closing(Store(tmp_path)) as store:
        store.write({b"h1": None, b"s1": None}, Mark(2, "one", 2, scrubs=1))
        assert store.holds_erased
        asyncio.run(store.scrub())
        assert copies() == 0 and not store.holds_erased


@pytest.mark.parametrize("is_scan", [True, False])
def test_a_corrupt_store_is_not_taken_for_missing_keys_and_can_be_opened_again(tmp_path, is_scan):
    keys = [b"k%05d" % n for n in range(2000)]
    with closing(Store(tmp_path)) as store:
        store.write({key: os.urandom(500) for key in keys})
    (file,) = tmp_path.glob("*.sst")
    content = file.read_bytes()
    file.write_bytes(content[:300_000] + bytes(64) + content[300_064:])
    with closing(Store(tmp_path)) as store, pytest.raises(StoreFailure) as failure:
        store.scan(b"k", b"l", 5000) if is_scan else store.get_all(keys)
    Store(tmp_path).close()
    assert failure.value.is_damage


def test_many_keys_are_read_as_each_would_be(tmp_path):
    chance, table = random.Random(0), {}
    keys = [b"s%03d" % n for n in range(300)]
    with closing(Store(tmp_path)) as store:
        for is_flushed in (True, True, False):
            changes = {key: chance.choice([None, chance.randbytes(3000)]) for key in keys[::2]}
            store.write(changes)
            table |= changes
            chance.shuffle(keys)
            if is_flushed:
                store._rest.flush()
        for count in (1, 2, 48, 200):
            asked = chance.choices(keys, k=count)
            assert store.get_all(asked) == list(map(table.get, asked))
