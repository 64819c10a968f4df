"""Awkward events and commands, through a real worker and real Kafka."""

import base64
import json
import random
import time
import zlib

import pytest
from confluent_kafka import Producer
from kafka.admin import ConfigResource

from nextpick.schemas import limits
from nextpick.streams.kafka.topics import partition_of
from tests.rig import T0, Rig, call, names, nextpick, until, usage


@pytest.fixture(scope="module")
def live(kafka, tmp_path_factory):
    with Rig(kafka.address, tmp_path_factory.mktemp("inputs")) as rig:
        rig.create().worker("--region=GB", "--model=hourly=rfp", "--model=recent=mru").ready()
        yield rig


def seen(rig, user, **more):
    return rig.command("predict", user, **more)["events_seen"]


def test_an_event_yields_a_list_in_the_documented_form(live):
    (sent,) = live.send("usage", usage("form", 0, "org.mail", wifi="WORK", unknown=[1]))
    (prediction,) = live.expect("predictions", user="form")
    (top,) = prediction.pop("items")
    assert top["item"] == "org.mail" and 0 < top["probability"] < 1 and "score" in top
    prediction.pop("prior", None)
    assert prediction == {
        "user": "form",
        "domain": "app",
        "model": "habit",
        "timestamp": "2023-11-14T22:13:20Z",
        "trigger": "event",
        "id": sent,
        "events_seen": 1,
    }


@pytest.mark.parametrize(
    ("bad", "reason", "named"),
    [
        (b'{"user": "x", "timest', "invalid_json", "truncated"),
        (b'{"user": "x", "timestamp": 1700000001}', "invalid_field", "item"),
        (b'{"user": "x", "timestamp": NaN, "item": "a"}', "invalid_field", "timestamp"),
        (b'{"user": "x", "timestamp": 1700000001, "item": null}', "invalid_field", "item"),
        (None, "invalid_json", "null"),
    ],
)
def test_a_bad_record_between_good_ones(live, bad, reason, named):
    user = f"between {bad}"
    values = usage(user, 0, "a"), bad, usage(user, 2, "b")
    _, refused, _ = live.send("usage", *values, key=user.encode())
    (rejection,) = live.expect("rejected", id=refused)
    assert rejection["reason"] == reason and named in rejection["detail"]
    assert (rejection["value"] and base64.b64decode(rejection["value"])) == bad
    assert seen(live, user) == 2


def test_three_spellings_of_one_instant_are_one_event(live):
    for stamp in (1701990508, 1701990508000, "2023-12-07T23:08:28Z"):
        live.send("usage", usage("spell", 0, "a", timestamp=stamp))
    assert seen(live, "spell") == 1


@pytest.mark.parametrize("stamp", [0, 315_964_800, "1980-01-06T00:00:00Z", time.time() + 200_000])
def test_a_bad_clock_is_rejected_and_blocks_nothing(live, stamp):
    user = f"clock {stamp}"
    refused, _ = live.send("usage", usage(user, 0, "a", timestamp=stamp), usage(user, 0, "b"))
    assert live.expect("rejected", id=refused)[0]["reason"] == "bad_clock"
    assert names(live.command("predict", user)) == ["b"]


def test_hours_are_local(live):
    """rfp adds 7 within two hours of an item's peak hour, and nothing past eight."""
    event = usage("east", 0, "a", timestamp="2023-11-12T22:00:00Z", tz_offset_minutes=600)
    live.send("usage", event | {"domain": "hourly"})

    def score(at, **more):
        reply = live.command("predict", "east", timestamp=at, domain="hourly", **more)
        return reply["items"][0]["score"]

    at_eight = score("2024-01-01T08:00:00+00:00")
    assert at_eight == score("2024-01-01T22:00:00Z")  # The last known offset holds.
    assert at_eight - score("2024-01-01T22:00:00Z", tz_offset_minutes=0) == 7


def test_the_end_of_summer_time_keeps_the_order(live):
    stamps = "2023-10-29T03:50:00+03:00", "2023-10-29T03:10:00+02:00"
    live.send("usage", *(usage("dst", 0, "a", timestamp=stamp) for stamp in stamps))
    times = [found["timestamp"] for found in live.expect("predictions", 2, user="dst")]
    assert times == ["2023-10-29T00:50:00Z", "2023-10-29T01:10:00Z"]


def test_a_late_event_is_learned(live):
    live.send("usage", usage("late", 60, "a"), usage("late", 180, "b"), usage("late", 120, "c"))
    assert sorted(names(live.expect("predictions", 3, user="late")[-1])) == ["a", "b", "c"]


def test_retries_and_overlapping_arrays_are_learned_once(live):
    events = [usage("retry", second, f"app{second}") for second in range(1, 6)]
    with_id = usage("retry", 9, "a", id="e9")
    live.send("usage", events[:4], events[1:], events[4], with_id, with_id | {"timestamp": T0 + 10})
    assert seen(live, "retry") == 6
    lists = live.read("predictions", user="retry", trigger="event")
    assert [found["events_seen"] for found in lists] == [4, 5, 6]


def test_one_bad_element_does_not_cost_the_array(live):
    nan = usage("array", 2, "b", latitude=float("nan"), longitude=1)
    (sent,) = live.send("usage", [usage("array", 3, "c"), nan, usage("array", 1, "a")])
    (rejection,) = live.expect("rejected", id=sent)
    assert rejection["index"] == 1 and "latitude" in rejection["detail"]
    assert live.expect("predictions", id=sent)[0]["events_seen"] == 2


def test_a_history_published_twice(live):
    history = [usage("twice", second, f"app{second % 9}") for second in range(300)]
    repeated = live.send("usage", *history, *history)[300:]
    assert seen(live, "twice") == 300
    assert not set(repeated) & {found["id"] for found in live.read("rejected")}


def test_records_on_the_wrong_partition_reach_the_one_model(live):
    user = next(f"stray{n}" for n in range(99) if partition_of(f"stray{n}", 4) != crc(f"stray{n}"))
    other = Producer({"bootstrap.servers": live.brokers})
    other.produce(live.topics.usage, json.dumps(usage(user, 0, "a")), user)
    assert other.flush(30) == 0
    for partition in range(4):
        live.send("usage", usage(user, 1 + partition, "b"), key=None, partition=partition)
    lists = live.expect("predictions", 5, user=user)
    assert [found["events_seen"] for found in lists] == [1, 2, 3, 4, 5]
    request = {"user": user, "timestamp": T0 + 9, "command": "predict", "id": "astray"}
    live.send("commands", request, key=None, partition=crc(user))
    assert live.expect("predictions", request_id="astray")[0]["events_seen"] == 5


def test_spellings_of_a_number_are_one_contact(live):
    spellings = "+447700900123", "00447700900123", "07700 900123", "888", "c7", "-1", "-2", ""
    live.send("calls", *(call("dial", n, each, "incoming") for n, each in enumerate(spellings)))
    reply = live.command("predict", "dial", domain="call")
    assert sorted(names(reply)) == ["+447700900123", "888", "c7"]
    assert reply["events_seen"] == len(spellings)
    assert "+447700900123" not in names(
        live.command("hide", "dial", domain="call", item="07700900123")
    )


def test_remove(live):
    live.send("usage", [usage("remove", n, "old") for n in range(50)], usage("remove", 50, "kept"))
    reply = live.command("remove", "remove", item="old")
    assert (names(reply), reply["erased"]["events"]) == (["kept"], 50)
    (sent,) = live.send("usage", usage("remove", 51, "new"))
    assert sorted(names(live.expect("predictions", id=sent)[0])) == ["kept", "new"]


def test_hide_and_unhide(live):
    live.send("usage", [usage("hide", n, f"app{n}") for n in range(9)])
    live.command("hide", "hide", item="A")
    (sent,) = live.send("usage", [usage("hide", 10 + n, "A") for n in range(40)])
    hidden = names(live.expect("predictions", id=sent)[0])
    assert len(hidden) == 7 and "A" not in hidden
    assert names(live.command("unhide", "hide", item="A"))[0] == "A"


def test_candidates_and_k(live):
    live.send("usage", [usage("pick", n, item, domain="recent") for n, item in enumerate("abc")])
    ask = {"domain": "recent", "id": "r1"}
    reply = live.command("predict", "pick", candidates=["x", "a", "y", "c"], **ask)
    assert names(reply) == ["c", "a", "x", "y"]
    assert (reply["trigger"], reply["request_id"], reply["model"]) == ("request", "r1", "mru")
    assert "probability" not in reply["items"][0]
    assert names(live.command("predict", "pick", k=2, **ask)) == ["c", "b"]


def test_explain(live):
    live.send("usage", [usage("why", 60 * n, "ab"[n % 2]) for n in range(30)])
    assert all(each["reasons"] for each in live.command("predict", "why", explain=True)["items"])


def test_predict_for_an_unknown_user_makes_no_state(live):
    live.settle()
    before = live.table().keys()
    assert live.command("predict", "nobody")["items"] == []
    assert names(live.command("predict", "nobody", candidates=["b", "a"])) == ["b", "a"]
    live.settle()
    assert live.table().keys() == before


def test_at_the_item_limit_the_least_useful_item_goes(live):
    items = ["favourite"] * 20 + [f"app{n}" for n in range(limits.ITEMS)]
    events = [usage("full", second, item, domain="recent") for second, item in enumerate(items)]
    live.send("usage", events[:1000], events[1000:])
    asked = ["app0", "favourite", items[-1]]
    reply = live.command("predict", "full", domain="recent", candidates=asked)
    assert names(reply) == [items[-1], "favourite", "app0"]


def test_forget_erases_everywhere_and_earlier_records_stay_out(live):
    with live.admin() as admin:
        clock = {"message.timestamp.type": "CreateTime"}
        admin.alter_configs([ConfigResource("topic", live.topics.usage, clock)])
    secret = "org.secret.diary"
    live.send("usage", [usage("gone", n, secret) for n in range(40)])
    live.send("calls", call("gone", 1, secret))
    live.settle()
    stored = live.table()
    assert any(secret.encode() in value for value in stored.values())
    assert live.command("forget", "gone")["items"] == []

    (refused,) = live.send("usage", usage("gone", 50, secret))
    (rejection,) = live.expect("rejected", id=refused)
    assert (rejection["reason"], rejection["value"]) == ("forgotten", None)
    assert seen(live, "gone") == seen(live, "gone", domain="call") == 0
    live.settle()
    remaining = live.table()
    assert len(remaining) < len(stored)
    assert not any(secret.encode() in value for value in remaining.values())
    live.send("usage", usage("gone", 0, "fresh", timestamp=time.time()))
    assert names(live.command("predict", "gone")) == ["fresh"]


@pytest.mark.parametrize(
    ("value", "reason"),
    [
        (usage("limit", 0, "a", id="x" * 1_000_000), "over_limit"),
        (usage("limit", 0, "a" * (limits.ID_LENGTH + 1)), "invalid_field"),
        (b"[" * 100_000, "over_limit"),
        (b'{"extra": ' + b"[" * 40 + b"]" * 40 + b"}", "over_limit"),
        ([usage("limit", 0, "a")] * (limits.ARRAY_LENGTH + 1), "over_limit"),
        ([usage("limit", 0, "a"), usage("another", 0, "a")], "invalid_field"),
    ],
    ids=["record", "id", "nesting", "nested field", "array", "two users"],
)
def test_limits(live, value, reason):
    (refused,) = live.send("usage", value)
    (rejection,) = live.expect("rejected", id=refused)
    assert rejection["reason"] == reason
    assert rejection["truncated"] == (rejection["size"] > limits.RECORD_BYTES)
    assert seen(live, "limit") == 0


def test_domains_are_limited_and_never_become_labels(live):
    events = [usage("many", 0, "a", domain=f"private{n}") for n in range(limits.DOMAINS + 1)]
    *_, refused = live.send("usage", *events)
    assert live.expect("rejected", id=refused)[0]["reason"] == "over_limit"
    assert "private" not in live.workers[0].get("/metrics")


def test_random_bytes_are_all_rejected(live):
    chance, sent = random.Random(5), []
    for topic in ("usage", "calls", "commands"):
        junk = [chance.randbytes(chance.randrange(40)) for _ in range(100)]
        headers = [("nextpick-origin", chance.randbytes(9))]
        sent += live.send(topic, *junk, key=chance.randbytes(2000), headers=headers)
    until(lambda: set(sent) <= {found["id"] for found in live.read("rejected")})
    assert live.workers[0].metric("restarts_total") == 0


def test_a_backfill_without_keys_is_learned_whole(live):
    live.send("usage", *(usage("keyless", n, f"app{n % 9}") for n in range(800)), key=None)
    assert live.expect("predictions", 800, user="keyless")[-1]["events_seen"] == 800


def test_commands_from_the_command_line(live):
    def send(*arguments):
        return json.loads(nextpick("send", *arguments, "--user=007", "--json", *live.flags).stdout)

    live.send("usage", [usage("007", n, item) for n, item in enumerate("abc")])
    assert len(names(send("predict", "--k=2", f"--at={T0 + 9}"))) == 2
    assert names(send("predict", "--candidates=z,a")) == ["a", "z"]
    assert "a" not in names(send("hide", "--item=a"))
    assert "a" in names(send("unhide", "--item=a"))
    assert "b" not in names(send("remove", "--item=b"))
    assert send("forget")["events_seen"] == 0


def test_the_log_names_no_user(live):
    live.send("usage", usage("private-user", 0, "private-item"), b'{"user": "private-user"}')
    live.expect("predictions", user="private-user")
    lines = [json.loads(line) for line in live.workers[0].lines]
    assert lines and "private" not in str(lines)


def crc(user):
    """librdkafka's default partitioner."""
    return zlib.crc32(user.encode()) % 4
