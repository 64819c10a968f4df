"""Popular items in a partition's table, and through real workers with the Python client."""

import os
import random

import pytest

from nextpick import Client, Recommender, Refusal
from nextpick.deploy.broker import free_port
from nextpick.models.config import ModelConfig
from nextpick.models.popularity import (
    NAMED,
    TAKEN_UP,
    UNNAMED,
    MemoryRecords,
    Popularity,
    decode_taken_up,
)
from nextpick.models.settings import Serving, Sharing
from tests.nextpick.manual import blocks, run_examples
from tests.rig import T0, Rig, names, usage
from tests.streams.bench import NOW, TOPICS, Bench

MRU = ModelConfig(Serving(("mru",)))


def crowd(users=5):
    return [
        usage(f"u{user}", 60 * n, item)
        for user in range(users)
        for n, item in enumerate(["mail", "maps", f"secret{user}", "mail"])
    ]


def bench_with(events, config=MRU, **options):
    bench = Bench(config=config, **options)
    bench.events(*events)
    return bench


def filled(bench):
    return names(bench.command("predict", "new", fill=True))


def counts(bench, kinds=(TAKEN_UP, NAMED, UNNAMED)):
    bench.checkpoint()
    return {key: value for key, value in bench.table.items() if key.startswith(kinds)}


def test_a_list_is_filled_before_during_and_after_a_checkpoint():
    assert filled(bench_with(crowd())) == ["mail", "maps"]
    during = bench_with(crowd())
    during.users.take_changes()
    assert filled(during) == ["mail", "maps"]
    after = bench_with(crowd())
    after.checkpoint()
    assert filled(Bench(config=MRU, table=after.table)) == ["mail", "maps"]
    restarted = Bench(config=MRU, table=after.table)
    restarted.command("remove", "u0", item="mail")
    assert filled(restarted) == ["maps"]


def test_the_usual_event_neither_reads_nor_writes_the_counts():
    bench = bench_with(crowd(), capacity=1)
    bench.events(*(usage(f"u{n % 5}", 1000 + n, "mail") for n in range(50)))
    bench.checkpoint()
    bench.users.popularity = None
    bench.events(*(usage(f"u{n % 5}", 2000 + n, "maps") for n in range(50)))
    assert bench.figure("events_total") == len(crowd()) + 100


def test_forget_and_remove_leave_what_would_be_there_without_it():
    bench = bench_with(crowd(6))
    bench.checkpoint()
    bench.command("forget", "u5")
    assert counts(bench) == counts(bench_with(crowd(5)))
    bench.command("remove", "u4", item="secret4")
    assert counts(bench) == counts(bench_with([e for e in crowd(5) if e["item"] != "secret4"]))


def test_expiry_takes_users_out():
    bench = bench_with(crowd())
    assert filled(bench)
    bench.checkpoint()
    bench.users.sweep(NOW + 10**6, 100)
    assert filled(bench) == []
    assert counts(bench) == {}


@pytest.mark.parametrize("seed", range(5))
def test_the_counts_do_not_depend_on_order_repeats_the_cache_or_checkpoints(seed):
    rng = random.Random(seed)
    events = [usage(f"u{n % 4}", n, rng.choice("abcdefghij")) for n in range(80)]
    records = [(TOPICS.usage, event) for event in events]
    records += [
        (TOPICS.commands, rng.choice(events) | {"command": c}) for c in ("remove", "undo") * 2
    ]
    ordered, shuffled = Bench(config=MRU), Bench(config=MRU, capacity=1)
    for record in records:
        ordered.take(*record)
    for record in rng.sample(records * 2, 2 * len(records)):
        shuffled.take(*record)
        if rng.random() < 0.2:
            shuffled.checkpoint()
    assert counts(shuffled) == counts(ordered) != {}


def test_the_counts_can_be_made_again_from_the_users_records():
    bench, records = bench_with(crowd()), MemoryRecords()
    for value in counts(bench, TAKEN_UP).values():
        Popularity(records, 2).replace({}, decode_taken_up(value))
    assert records == counts(bench, (NAMED, UNNAMED))


def test_users_from_before_a_domain_was_shared_count_from_their_next_event():
    before = bench_with(crowd(), ModelConfig(Serving(("mru",)), sharing=Sharing("none")))
    assert counts(before) == {}
    after = bench_with([usage(f"u{n}", 999, "mail") for n in range(5)], table=before.table)
    assert filled(after) == ["mail", "maps"]


def test_the_client_gets_from_a_worker_what_a_recommender_gives(kafka, tmp_path, monkeypatch):
    url, asked = f"http://127.0.0.1:{free_port()}", {"fill": True, "timestamp": T0 + 9999}
    monkeypatch.setenv("NEXTPICK_API_TOKEN", "a-token-for-this-test-only")
    monkeypatch.setenv("API_URL", url)
    (tmp_path / "hourly.py").write_text(*blocks("python"))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    flags = f"--api-port={url.rpartition(':')[2]}", "--model=site=hourly:Hourly"
    local = Recommender()
    with Rig(kafka.address, tmp_path, partitions=1) as rig, Client(url, timeout=180) as client:
        worker = rig.create().worker(*flags)  # The client waits for it to start.
        for service in (client, local):
            service.learn([*crowd(), usage("a/..", 0, "chat"), usage("a/..", 9, "news")])
        rig.settle()
        for service in (client, local):
            service.pin("a/..", "news", timestamp=T0 + 10)
        expected = local.predict("a/..", **asked).items
        assert [entry.item for entry in expected] == ["news", "chat", "mail", "maps"]
        assert client.predict("a/..", **asked).items == expected
        assert client.export("a/..") == local.export("a/..")
        assert client.export("nobody") == local.export("nobody") == []
        with pytest.raises(Refusal, match="k"):
            client.predict("u0", k=0)

        client.learn([usage("own", n, item, domain="site") for n, item in enumerate("aab")])
        rig.settle()

        worker.stop()
        rig.worker(*flags)  # It has an empty disk, and so reads the changelog.
        assert client.predict("a/..", **asked).items == expected
        own = client.predict("own", domain="site", timestamp=T0 + 9)
        assert (own.model, own.items[0].item, own.items[0].score) == ("hourly:Hourly", "a", 2.2)
        assert client.forget("u0") == local.forget("u0")
        assert client.predict("new", **asked).items == []
        run_examples(block for block in blocks("pycon") if "Client" in block)
