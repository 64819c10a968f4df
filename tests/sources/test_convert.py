import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextpick.logs.reader import read_logs
from nextpick.logs.settings import Reading
from nextpick.schemas.events import Event
from nextpick.schemas.normaliser import Normaliser
from nextpick.schemas.settings import Locale
from tests.rig import ROOT, T0
from tests.sources import company
from tests.sources.conftest import ARRIVAL

SOURCE = '[[source]]\ntopic = "a"\n'
PLAIN = SOURCE + 'fields = { user = "u", timestamp = "t", item = "p.app" }\n'
GOOD = {"u": 7, "t": T0, "p": {"app": "mail"}}
SUMMER = 1_688_212_800  # 2023-07-01T12:00Z


def dumps(value):
    return json.dumps(value).encode()


def test_the_example_for_segment(converter):
    opened = company.segment(Event("u", "app", SUMMER, None, 51.5, -0.1, item="mail"))
    opened["context"]["timezone"] = "Europe/London"
    call = {"started_at": SUMMER, "contact": "+44 7700 900123", "kind": "placed", "seconds": 9}
    ended = opened | {"event": "Call Ended", "userId": None, "anonymousId": "a", "properties": call}
    convert = converter((ROOT / "examples/segment.toml").read_text())
    result = convert(dumps(opened), dumps(ended), dumps({"type": "identify"}), None)
    same = {"time": SUMMER, "offset": 60, "id": opened["messageId"]}
    assert result.events == [
        Event(
            "u",
            "app",
            latitude=51.5,
            longitude=-0.1,
            item="mail",
            context={"on_wifi": "false"},
            **same,
        ),
        Event("a", "call", item="+447700900123", direction="outgoing", duration=9, **same),
    ]
    assert (result.refused, result.left_out) == ([], 2)


@pytest.mark.parametrize(("zone", "offset"), [("Asia/Kolkata", 330), ("", None)])
def test_the_example_for_snowplow(converter, zone, offset):
    view = {"schema": "iglu:com.snowplowanalytics.mobile/screen_view/jsonschema/1-0-0"}
    wrapped = json.dumps({"schema": "iglu:...", "data": view | {"data": {"name": "Inbox"}}})
    cells = {7: "e1", 13: "u", 59: wrapped, 101: zone, 125: "2023-07-01 12:00:00.250"}

    def line(name):
        return "\t".join((cells | {127: name}).get(n, "") for n in range(1, 132)).encode()

    convert = converter((ROOT / "examples/snowplow.toml").read_text())
    result = convert(line("screen_view"), line("page_ping"), b"\xff")
    assert result.events == [Event("u", "screen", SUMMER + 0.25, offset, id="e1", item="Inbox")]
    assert ([r.reason for _, r in result.refused], result.left_out) == (["invalid_record"], 1)


@pytest.mark.parametrize(
    ("value", "reason", "words"),
    [
        (b'{"u": ', "invalid_json", "malformed"),
        (b"\0\0\0\0\1avro", "invalid_json", '"registry"'),
        (b"[" * 2000, "invalid_json", "malformed"),
        (b" " * 2**21, "over_limit", "at most"),
        (dumps([GOOD] * 1001), "over_limit", "array"),
        (b"17", "invalid_field", "no value for `user` (read from `u`)"),
        (dumps(GOOD | {"p": {"app": {}}}), "invalid_field", "`$.item` (read from `p.app`)"),
        (dumps(GOOD | {"t": "soon"}), "invalid_field", "(read from `t`)"),
        (dumps(GOOD | {"t": ARRIVAL + 10**6}), "bad_clock", "ahead"),
    ],
    ids=range(9),
)
def test_a_bad_record_is_refused_alone(converter, value, reason, words):
    result = converter(PLAIN)(dumps(GOOD), value, dumps(GOOD))
    ((refused, refusal),) = result.refused
    assert (len(result.events), refused.record.offset, refusal.reason) == (2, 1, reason)
    assert words in refusal.detail


def test_a_long_array_is_taken_in_short_steps(converter):
    result = converter(PLAIN)(dumps([GOOD] * 999 + [{"u": 1}]), *[dumps(GOOD)] * 500)
    ((refused, _),) = result.refused
    assert (len(result.events), refused.index_in_array, refused.raw) == (1499, 999, b'{"u":1}')
    assert result.largest < 128


def test_the_key_the_headers_and_the_time_of_a_record(converter):
    fields = '{ user = "$key.id", timestamp = "$timestamp", item = "$headers.app" }'
    convert = converter(f"{SOURCE}fields = {fields}\nunless = {{ test = true }}")
    result = convert(b"{}", b'{"test": true}', key=b'{"id": 7}', headers=[("app", b"mail")])
    assert (result.events, result.left_out) == ([Event("7", "app", ARRIVAL, item="mail")], 1)


def test_one_record_can_be_an_event_for_each_end_of_a_call(converter):
    end = (
        SOURCE
        + 'fields = {{ user = "{}", contact = "{}", timestamp = "t" }}\nset.direction = "{}"\n'
    )
    convert = converter(end.format("from", "to", "outgoing") + end.format("to", "from", "incoming"))
    events = convert(dumps({"from": "a", "to": "b", "t": T0})).events
    assert [(e.user, e.item, e.direction) for e in events] == [
        ("a", "b", "outgoing"),
        ("b", "a", "incoming"),
    ]


ANY = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63)
    | st.floats(-1e30, 1e30)
    | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=3,
)
PLACES = {"user": "u", "timestamp": "t", "contact": "p.a", "direction": "d", "duration": "p.b|s|n"}
PLACES |= {"latitude": "n", "longitude": "n", "id": "i+u", "timezone": "z", "context.x": "x.0"}
CALL = {"u": "u", "t": T0, "p": {"a": "c"}, "d": 1, "z": "Asia/Tokyo", "n": 1, "i": 1, "x": [1]}
CHANGES = st.dictionaries(st.sampled_from([*CALL, "s", "w"]), ANY, max_size=3)


@given(st.lists(CHANGES, max_size=5))
def test_a_topic_and_a_file_agree_on_any_records(converter, tmp_path_factory, changes):
    records = [CALL] + [CALL | change for change in changes]
    fields = ", ".join(f'{field} = "{place}"' for field, place in PLACES.items())
    more = 'map.direction = { 1 = "missed" }\nunless = { w = 0 }'
    result = converter(f"{SOURCE}fields = {{ {fields} }}\n{more}")(*map(dumps, records))
    path = tmp_path_factory.getbasetemp() / "agree.jsonl"
    path.write_text("\n".join(json.dumps({"w": None} | record) for record in records))
    column = tuple(map("=".join, PLACES.items()))
    reading = Reading(column, map=("direction=1:missed",), where=("w!=0",), decimal="point")
    log = read_logs([path], Normaliser(Locale()), reading)
    assert sorted(result.events, key=lambda event: event.time) == log.events
    assert (len(result.refused), result.left_out) == (log.refused.total(), log.left_out.total())


@pytest.mark.parametrize("field", [*CALL, "w"])
def test_a_deep_value_cannot_stop_a_source(converter, field):
    fields = ", ".join(f'{name} = "{place}"' for name, place in PLACES.items())
    convert = converter(
        f'{SOURCE}fields = {{ {fields} }}\nmap.direction.1 = "missed"\nunless.w = 0'
    )
    value = dumps([CALL | {field: "?"}]).replace(b'"?"', b"[" * 1000 + b"]" * 1000)
    result = convert(value, dumps(CALL))
    assert len(result.events) + len([value.raw for value, _ in result.refused]) == 2
