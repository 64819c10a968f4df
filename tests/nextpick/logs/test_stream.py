import json
import tracemalloc
from operator import attrgetter

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextpick.logs import repeats
from nextpick.logs.bulk import Bulk
from nextpick.logs.log import Tally
from nextpick.logs.reader import stream_logs
from nextpick.logs.settings import Reading
from nextpick.models.config import ModelConfig
from nextpick.models.settings import Serving
from nextpick.models.user.profile import Profile
from nextpick.schemas.normaliser import Normaliser
from nextpick.schemas.records import Call, Usage
from nextpick.schemas.settings import Locale

T = 1701990508
HEADER = "user,timestamp,item\n"
RULES = Normaliser(Locale("UTC"))

TEXT = st.text(st.characters(codec="utf-8"), min_size=1, max_size=5) | st.sampled_from(
    [" a ", "e\u0301", "a\xa0b", "NA", "1.0", "TRUE", "\ufeff", "4.48E+11", "+44 7700 900123"]
)
SHARED = {
    "user": st.sampled_from(["u", "007"]),
    "timestamp": st.floats(1e9, 1.7e9),
    "id": st.none() | TEXT,
    "domain": st.sampled_from([None, "call", "voip"]),
    "tz_offset_minutes": st.none() | st.integers(-720, 720),
    "latitude": st.none() | st.floats(-90, 90),
    "longitude": st.none() | st.floats(-180, 180),
    "wifi": st.none() | TEXT,
    "cell": st.none() | st.integers(0, 9),
    "context": st.none() | st.dictionaries(TEXT, TEXT | st.booleans(), max_size=2),
}
RECORDS = st.builds(Usage, item=TEXT, **SHARED) | st.builds(
    Call,
    contact=TEXT | st.just(""),
    direction=st.sampled_from(["outgoing", "missed"]),
    duration=st.none() | st.floats(0, 1e4),
    **SHARED,
)


@pytest.fixture(scope="module")
def stream(tmp_path_factory):
    path = tmp_path_factory.mktemp("stream") / "log"

    def stream(content, tally=None, **flags):
        path.write_text(content)
        return stream_logs([path], RULES, Reading(**flags), tally)

    return stream


def events_of(chunks):
    return [event for chunk in chunks for event in chunk.events]


@given(st.lists(RECORDS, min_size=1, max_size=6))
def test_json_gives_exactly_what_the_wire_does_in_bulk_and_row_by_row(stream, records):
    content = msgspec.json.Encoder().encode_lines(records).decode()
    expected = [RULES.event(record, 2 * T) for record in records]
    assert events_of(stream(content)) == expected
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Bulk, "events", lambda *_: None)
        assert events_of(stream(content)) == expected


def test_the_other_lines_of_an_export(stream, read):
    about = {"about": "user", "user": "u", "items": [{"item": "a"}]}
    hide = {"user": "u", "timestamp": T + 0.25, "command": "hide", "item": " a "}
    event = {"user": "u", "timestamp": T, "item": "a"}
    rows = [about] * 600 + [hide, {"user": "u", "command": "hide"}, event]
    content, tally = "\n".join(map(json.dumps, rows)), Tally()
    chunks = list(stream(content, tally))
    assert [row for chunk in chunks for row in chunk.about] == [about] * 600
    requests = [(r.action, r.item, r.time) for chunk in chunks for r in chunk.requests]
    assert requests == [("hide", " a ", T + 0.25)]
    assert (len(events_of(chunks)), tally.usable, tally.refused.total()) == (1, 602, 1)
    log = read(content)
    assert (log.usable, log.left_out.total(), log.rows) == (1, 601, 603)
    assert sum(len(chunk.requests) for chunk in stream(json.dumps(hide))) == 1


@pytest.mark.parametrize("merge", [None, 20])
def test_a_stream_counts_as_a_whole_read_does(stream, read, monkeypatch, merge):
    monkeypatch.setattr(repeats, "_RUN", 700)
    rows = [f"u{n % 3},{T + n * 7 % 3001},a{n // 7 % 2}\n" for n in range(3000)]
    content, tally = "Title\n" + HEADER + "".join(rows) + "u,5,a\n", Tally()
    events = events_of(stream(content, tally, merge_repeats=merge))
    log = read(content, merge_repeats=merge)
    assert sorted(events, key=attrgetter("time")) == log.events
    assert (tally.usable, tally.refused, tally.left_out) == (log.usable, log.refused, log.left_out)
    assert ("merged repeats" in tally.left_out) == bool(merge) and tally.progress == 1


def test_rows_that_wait_for_the_last_one_keep_their_order_and_stay_out_of_memory(stream):
    rows = [f"u,01/02/2024 10:00,{n % 999:0250}\n" for n in range(25_000)] + [
        "u,13/02/2024 10:00,25\n"
    ]
    chunks = stream(HEADER + "".join(rows))
    tracemalloc.start()
    try:
        while not (first := next(chunks)).events:
            pass
        assert tracemalloc.get_traced_memory()[0] < 4 * 2**20
    finally:
        tracemalloc.stop()
    assert [int(event.item) for event in first.events + events_of(chunks)] == [
        n % 999 for n in range(25_001)
    ]


def test_repeats_are_counted(read):
    rows = [(0, "a", "1"), (50, "a", "1"), (100, "a", "1"), (200, "a", "1"), (200, "b", "1")]
    rows += [(300, "a", ""), (300, "b", ""), (300, "a", ""), (301, "a", "")]
    log = read("user,timestamp,item,id\n" + "".join(f"u,{T + t},{a},{n}\n" for t, a, n in rows))
    assert (log.rows, log.usable, log.repeats, log.selections()) == (9, 6, 3, (6, 0))


@given(st.lists(st.tuples(st.sampled_from([0, 40, 80, 200]), *[st.sampled_from("ab ")] * 2)))
def test_a_read_counts_the_selections_that_a_profile_learns(read, rows):
    rows = [f"u,{T + second},x{item},{id}\n" for second, item, id in [(0, "a", ""), *rows]]
    log = read("user,timestamp,item,id\n" + "".join(rows))
    profile = Profile("u", ModelConfig(Serving(model=("mru",))))
    assert sum(map(profile.learn, log.events)) == log.selections()[0]
