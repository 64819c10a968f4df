"""Files written in a released format. Never regenerate them: every later release must open them.

format1.json is one partition's changelog, in base64, with what its user must be offered. The user
is synthetic, ran all ten models, hid an app, and has events in the tail. format2.json is the same
user after more events, with signals and every kind of control, beside a forgotten one.
format3.json has the same synthetic user with plain domains, a pin, a hidden item and tails.
format4.json is that user as RocksDB has them: with shortcuts, and events that wait for the journal.
"""

import base64
import json
from itertools import islice
from pathlib import Path

import msgspec
import pytest

from nextpick.models.config import ModelConfig
from nextpick.models.settings import Serving, Tuning
from nextpick.models.user import export
from nextpick.schemas import synthetic
from nextpick.schemas.events import Request
from nextpick.schemas.records import Usage
from nextpick.schemas.transfer import parcels
from nextpick.streams.monitoring.accuracy import Scoreboard
from nextpick.streams.monitoring.metrics import Metrics
from nextpick.streams.state.layout import HEAD, decode_head, user_key
from nextpick.streams.state.position import POSITION, Position
from nextpick.streams.state.users import Users
from tests.rig import T0, Table, usage
from tests.streams.bench import TOPICS, Bench

HERE = Path(__file__).parent
FIXTURE = json.loads((HERE / "format1.json").read_text())


def decoded(table):
    return {base64.b64decode(key): base64.b64decode(value) for key, value in table.items()}


TABLE = decoded(FIXTURE["table"])


def test_the_position_opens():
    assert Position.decode(TABLE[POSITION]).offsets == FIXTURE["offsets"]


@pytest.mark.parametrize("model", FIXTURE["lists"])
def test_each_model_opens_whole(model):
    config = ModelConfig(Serving((model,)), Tuning(prior=(str(HERE / "format1.prior"),)))
    user = Users(Table(TABLE), config, 1, Metrics(Scoreboard(7, ()))).get("user0")
    assert user.head.tail
    for domain, expected in FIXTURE["lists"][model].items():
        reply = user.profile.reply(Request("user0", domain, FIXTURE["time"]), "")
        assert reply.events_seen == FIXTURE["events_seen"][domain]
        scores = {entry.item: entry.score for entry in reply.items}
        assert scores == pytest.approx(expected, abs=1e-3)


def opened(model="mfu", table=TABLE):
    prior = Tuning(prior=(str(HERE / "format1.prior"),))
    return Bench(capacity=1, config=ModelConfig(Serving((model,), 20), prior), table=table)


def counts(bench, user="user0"):
    bench.checkpoint()
    bench.users.cached.clear()
    reply = bench.command("predict", user, FIXTURE["time"] - T0)
    return reply["events_seen"], {entry["item"]: entry["score"] for entry in reply["items"]}


def history():
    events = [event for event in islice(synthetic.events(1), 404) if event.domain == "app"]
    return [msgspec.to_builtins(event.record()) for event in events]


def test_nothing_is_lost_when_late_events_force_a_rebuild():
    bench = opened()
    seen, before = counts(bench)
    bench.events(*(usage("user0", -n, "podcasts") for n in range(1, 101)))
    assert bench.metrics.rebuilds
    assert counts(bench) == (seen + 100, before | {"podcasts": before["podcasts"] + 100})


def test_history_that_is_sent_again_is_not_counted_twice():
    bench = opened()
    before = counts(bench)
    for parcel in parcels("user0", msgspec.convert(history(), list[Usage])):
        bench.take(TOPICS.imports, msgspec.json.encode(parcel))
    assert counts(bench) == before and before[0] == len(history())


def test_erasures_reach_what_was_learned_before_the_journal():
    bench = opened()
    seen, before = counts(bench)
    removed = before.pop("podcasts")
    assert bench.command("remove", "user0", item="podcasts")["erased"]["events"] == removed
    assert counts(bench) == (seen - removed, before)
    bench.command("forget", "user0")
    assert counts(bench) == (0, {})
    assert len(bench.table) == 2  # The position, and the time of the `forget`.


def test_a_remembered_erasure_holds():
    head = msgspec.msgpack.encode([0, (T0 + 5) * 1000, 0, [], {}])
    bench = opened(table={HEAD + user_key("gone"): head})
    assert bench.events(usage("gone", 4, "a"))[0]["reason"] == "forgotten"
    assert bench.events(usage("gone", 6, "b"))[0]["events_seen"] == 1


@pytest.mark.parametrize("spelled", ["Jose\u0301", " José "])
def test_a_user_stored_under_another_spelling_is_moved_whole(spelled):
    old, new = user_key("user0"), user_key(spelled)
    bench = opened(table={key.replace(old, new): value for key, value in TABLE.items()})
    bench.command("hide", "José", item="nothing")
    bench.take(TOPICS.commands, {"user": spelled, "timestamp": T0, "command": "predict"})
    for sent in [each for each in bench.sent if each[0] == TOPICS.commands]:
        bench.take(*sent[:4])
    assert counts(bench, "José") == counts(opened())
    assert not any(new in key for key in bench.table)


def test_format_2_opens_whole():
    fixture = json.loads((HERE / "format2.json").read_text())
    bench = opened("habit", decoded(fixture["table"]))
    asked = {"context": {"headphones": True}, "shown": False}
    reply = bench.command("predict", "user0", fixture["time"] - T0, **asked)
    scores = {entry["item"]: entry["score"] for entry in reply["items"]}
    assert scores == pytest.approx(fixture["items"], abs=1e-3)
    assert reply["events_seen"] == fixture["events_seen"]
    assert len(list(export.lines(bench.users.get("user0").profile))) == fixture["lines"]
    assert bench.events(usage("gone", 0, "a"))[0]["reason"] == "forgotten"


@pytest.mark.parametrize("name", ["format3", "format4"])
def test_plain_domains_open_whole(name):
    fixture = json.loads((HERE / f"{name}.json").read_text())
    bench = opened("habit", decoded(fixture["table"]))
    for topic, event, expected in fixture["next"]:
        (listed,) = bench.take(getattr(TOPICS, topic), event)
        assert listed["events_seen"] == expected["events_seen"]
        scores = {entry["item"]: entry["score"] for entry in listed["items"]}
        assert scores == pytest.approx(expected["items"], abs=1e-3)
    assert len(list(export.lines(bench.users.get("user0").profile))) == fixture["lines"]


def test_the_shortcuts_of_format_3_are_left_out():
    key = HEAD + user_key("user0")
    stored = decoded(json.loads((HERE / "format3.json").read_text())["table"])[key]
    *fields, _ = msgspec.msgpack.decode(stored[1:])
    local = msgspec.msgpack.encode([*fields, {"app": [2**63, 1.5, b"steps", b"lessons"]}])
    assert decode_head(stored[:1] + local) == decode_head(stored)
