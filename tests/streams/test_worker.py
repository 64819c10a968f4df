"""Real workers on real Kafka: sharing, restarts, and agreement with the offline code."""

import json
import os
import subprocess
import sys
import time
from collections import defaultdict
from itertools import islice
from pathlib import Path

import msgspec
import pytest
from kafka.admin import ConfigResource

from nextpick.models.config import ModelConfig
from nextpick.models.registry import MODELS
from nextpick.models.settings import Serving
from nextpick.models.user.profile import Profile
from nextpick.schemas import synthetic
from tests.rig import T0, Rig, call, contents, names, nextpick, stored_profile, until, usage

EVENTS = list(islice(synthetic.events(12), 3_000))


def publish(rig, events):
    for topic, wanted in (("usage", "app"), ("calls", "call")):
        rig.send(topic, *(msgspec.to_builtins(e.record()) for e in events if e.domain == wanted))


def assert_learned_once(rig, events):
    rig.settle()
    config, table = ModelConfig(), rig.table()
    for user in {event.user for event in events}:
        offline = Profile(user, config)
        for event in events:
            if event.user == user:
                offline.learn(event)
        assert contents(stored_profile(table, user)) == contents(offline)
    assert len({found["id"] for found in rig.read("predictions")}) == len(events)


@pytest.mark.skipif(sys.platform != "linux", reason="the settings are glibc's")
@pytest.mark.parametrize("own", [None, "glibc.malloc.perturb=0"])
def test_the_worker_tunes_the_allocator_unless_the_operator_has(rig, own):
    env = {name: value for name, value in os.environ.items() if name != "GLIBC_TUNABLES"}
    worker = rig.worker("--model=mru", env=env | ({"GLIBC_TUNABLES": own} if own else {})).ready()
    assert (b"hugetlb=1" in Path(f"/proc/{worker.process.pid}/environ").read_bytes()) == (not own)


def test_the_worker_creates_topics_with_finite_retention(kafka, tmp_path):
    with Rig(kafka.address, tmp_path) as rig, rig.admin() as admin:
        worker = rig.worker("--partitions=3", "--retention-days=2", "--model=mru").ready()
        assert worker.get("/healthz") and worker.metric("partitions") == 3
        found = admin.describe_configs([ConfigResource("topic", name) for name in rig.topics])
        assert found["topic"].pop(rig.topics.state)["cleanup.policy"]["value"] == "compact"
        assert {c["retention.ms"]["value"] for c in found["topic"].values()} == {"172800000"}


def test_two_workers_share_the_partitions(rig):
    first = rig.worker().ready()
    publish(rig, EVENTS[:1000])
    second = rig.worker().ready()
    until(lambda: first.metric("partitions") == second.metric("partitions") == 2)
    publish(rig, EVENTS[1000:2000])
    rig.settle()
    assert second.metric("events_total") > 0
    assert len(list(first.folder.glob("tables/users-*.db"))) == 2
    assert second.stop() == 0
    publish(rig, EVENTS[2000:])
    assert_learned_once(rig, EVENTS)
    assert len(rig.read("predictions")) == len(EVENTS)  # A clean handover repeats nothing.


def test_kill_and_restart_on_an_empty_disk(rig):
    worker = rig.worker("--checkpoint-seconds=3").ready()
    publish(rig, EVENTS[:1500])
    rig.settle()
    publish(rig, EVENTS[1500:2500])
    worker.kill()
    publish(rig, EVENTS[2500:])
    rig.worker("--cache-users=1")
    assert_learned_once(rig, EVENTS)


def test_sigterm_checkpoints(rig):
    worker = rig.worker("--checkpoint-seconds=30").ready()
    publish(rig, EVENTS[:500])
    rig.expect("predictions", 500)
    assert worker.stop() == 0
    assert rig.unsaved() == 0
    assert_learned_once(rig, EVENTS[:500])


def test_a_backlog_is_taken_in_the_order_it_was_published(rig):
    rig.send("usage", *(usage("u", n, "ab"[n % 2], wifi="w" * 200) for n in range(3_000)))
    rig.send("commands", {"user": "u", "timestamp": T0 + 3_500, "command": "remove", "item": "a"})
    rig.send("usage", usage("u", 4_000, "c"))
    rig.send("commands", {"user": "u", "timestamp": T0, "command": "predict", "id": "r"})
    rig.send("usage", usage("u", 5_000, "d"))
    rig.worker("--model=mru")
    (reply,) = rig.expect("predictions", request_id="r")
    assert (names(reply), reply["events_seen"]) == (["c", "b"], 1_501)


def test_served_lists_and_accuracy_equal_the_offline_ones(rig, tmp_path):
    """Each model serves a domain of its own name."""
    events = [e for e in EVENTS if e.user == "user0"]
    events = [msgspec.structs.replace(e, domain=name) for e in events for name in MODELS]
    log = tmp_path / "log.jsonl"
    log.write_bytes(msgspec.json.Encoder().encode_lines([event.record() for event in events]))
    serving = tuple(f"{name}={name}" for name in MODELS)
    worker = rig.worker(*(f"--model={each}" for each in serving), "--list-length=50").ready()
    # Usage and calls are in one domain here, so they must not share a millisecond.
    for event in events[:: len(MODELS)]:
        same = [msgspec.to_builtins(e.record()) for e in events if e.time == event.time]
        rig.send("calls" if event.direction else "usage", *same)

    served, offline = defaultdict(list), defaultdict(list)
    for found in rig.expect("predictions", len(events)):
        served[found["domain"]].append(found["items"])
    profile = Profile("user0", ModelConfig(Serving(serving, list_length=50)))
    for event in events:
        profile.learn(event)
        offline[event.domain].append(msgspec.to_builtins(profile.predict_ahead(event, "").items))
    assert served == offline

    for name in ("cll", "habit"):
        own = [event.record() for event in events if event.domain == name]
        log.write_bytes(msgspec.json.Encoder().encode_lines(own))
        run = nextpick("evaluate", log, f"--models={name}", "--moment=ahead", "--json")
        for model, scores in json.loads(run.stdout)["models"].items():
            live = {
                "mrr": worker.metric("mrr", domain=name, model=model),
                "dcg": worker.metric("dcg", domain=name, model=model),
                "recall@6": worker.metric("recall", domain=name, model=model, n="6"),
            }
            assert live == pytest.approx({key: scores[key] for key in live}, abs=1e-4)


def test_shadow_models_are_scored_on_a_sample_and_never_published(rig):
    worker = rig.worker("--shadow=cll", "--shadow-share=0.5").ready()
    publish(rig, EVENTS)
    assert {found["model"] for found in rig.expect("predictions", len(EVENTS))} == {"habit"}
    scored = sum(event.is_selection for event in EVENTS)
    assert worker.metric("selections_total", model="mru", role="shadow") == scored
    assert worker.metric("selections_total", model="habit", role="served") == scored
    sampled = worker.metric("selections_total", model="habit", sample="shadowed")
    assert 0 < worker.metric("selections_total", model="cll") == sampled < scored


def test_a_new_served_model_starts_from_stored_state(rig):
    worker = rig.worker("--model=cll", disk="same").ready()
    rig.send("usage", [usage("u", n, "aab"[n % 3]) for n in range(60)])
    rig.expect("predictions")
    worker.stop()
    rig.worker("--model=mfu", disk="same")
    reply = rig.command("predict", "u")
    assert (reply["model"], names(reply), reply["events_seen"]) == ("mfu", ["a", "b"], 60)


def test_forget_clears_the_files_of_rocksdb(rig):
    def on_disk():
        files = (rig.folder / "same").glob("tables/*/*.*")
        return any(b"org.secret.diary" in file.read_bytes() for file in files)

    worker = rig.worker("--model=mru", disk="same").ready()
    rig.send("usage", usage("u", 0, "org.secret.diary"))
    rig.settle()
    worker.stop()
    assert on_disk()
    worker = rig.worker("--model=mru", disk="same")
    rig.command("forget", "u")
    rig.settle()
    time.sleep(3)
    worker.stop()
    assert not on_disk()


def test_idle_users_expire_when_asked(rig):
    worker = rig.worker("--model=mru", f"--expire-idle-days={3 / 86_400}").ready()
    rig.send("calls", call("idle", 0, "c1"))
    seconds = iter(range(10_000))
    until(
        lambda: (
            rig.send("usage", usage("busy", next(seconds), "a"))
            and worker.metric("expired_users_total")
        )
    )
    assert rig.command("predict", "busy")["events_seen"] == next(seconds)
    assert rig.command("predict", "idle", domain="call")["events_seen"] == 0


def test_a_header_name_that_is_not_text_is_no_obstacle(rig):
    class Raw(str):
        def encode(self, *_):
            return b"\xff\xfe"

    rig.worker("--model=mru")
    rig.send("usage", usage("header", 0, "a"), headers=[(Raw("ab"), b"")])
    assert rig.command("predict", "header")["events_seen"] == 1


def test_publish_and_tail(rig, tmp_path):
    log = tmp_path / "log.csv"
    log.write_text(f"user,timestamp,item\nu1,{T0},mail\nu2,{T0},maps\nu1,{T0 + 2},chat\n")
    rig.worker("--model=mru")
    assert "Published 3 events" in nextpick("publish", log, "--speed=10", *rig.flags).stdout
    command = [sys.executable, "-m", "nextpick", "tail", "--user=u1", "--json", "--from-start"]
    with subprocess.Popen([*command, *rig.flags], stdout=subprocess.PIPE) as tail:
        try:
            lists = [names(json.loads(tail.stdout.readline())) for _ in range(2)]
        finally:
            tail.terminate()
    assert lists == [["mail"], ["chat", "mail"]]
    assert tail.returncode == 0
