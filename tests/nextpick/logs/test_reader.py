import csv
import gzip
import io
import json
import tracemalloc
from contextlib import suppress

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextpick.schemas.errors import NextpickError

T = 1701990508
HEADER = "user,timestamp,item\n"
LOG = f"{HEADER}u,{T},Caf\xe9\n"


def items(log):
    return [event.item for event in log.events]


def test_events_are_in_time_order_and_then_in_file_order(read):
    log = read(f"{HEADER}u,{T + 1},late\nu,{T},z\nu,{T},y\n", f"{HEADER}u,{T},x\nu,{T - 1},early\n")
    assert items(log) == ["early", "z", "y", "x", "late"]


def test_columns_can_be_mapped_in_some_of_the_files(read):
    other = f"Device ID,When,item,user,id\nd,{T},a,ignored,1\n"
    log = read(other, LOG, column=("user=device_id", "timestamp=When", "id="))
    assert [(event.user, event.id) for event in log.events] == [("d", None), ("u", None)]


def test_the_owner_stands_in_for_a_user_column(read):
    assert read(f"timestamp,item\n{T},a\n", owner="me").events[0].user == "me"


def test_usage_can_go_to_another_domain(read):
    table = (
        "user,timestamp,item,domain,contact,direction\n"
        f"u,{T},gym,,,\nu,{T},song,music,,\nu,{T},,,c,missed\n"
    )
    domains = [event.domain for event in read(table, usage_domain="place").events]
    assert domains == ["place", "music", "call"]


def test_repeats_merge_within_one_user_and_never_among_calls(read):
    openings = [("u", 0, "a"), ("v", 1, "a"), ("u", 50, "a"), ("u", 100, "a")]
    openings += [("u", 200, "a"), ("u", 201, "b"), ("u", 202, "a")]
    usage = HEADER + "".join(f"{user},{T + at},{item}\n" for user, at, item in openings)
    calls = "user,timestamp,contact,direction\n" + f"u,{T + 300},c,outgoing\n" * 2
    log = read(usage, calls, merge_repeats=60)
    assert [event.time - T for event in log.events] == [0, 1, 200, 201, 202, 300, 300]
    assert log.left_out == {"merged repeats": 2} and log.rows == 9


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_needs_its_name(read, encoding):
    with pytest.raises(NextpickError, match=r"line \d: the text is not utf-8.*--encoding"):
        read(LOG.encode(encoding))
    assert items(read(LOG.encode(encoding), encoding=encoding)) == ["Caf\xe9"]


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("", {}, "no usable row in .*: there are no rows"),
        (HEADER, {}, "there are no rows"),
        ("[]", {}, "there are no rows"),
        (f"{HEADER}u,5,a\nu,6,a\n", {}, r"line 2: .*clock.*no usable row: 2 refused"),
        (f"Title\nwho;timestamp;item\nu;{T};a", {}, r"line 2: .*`user`.*'who'.*--column user=NAME"),
        (f'{{"user": "u", "at": {T}, "item": "a"}}', {}, "--column timestamp=NAME"),
        (f"user,timestamp,contact\nu,{T},c\n", {}, "--column direction=NAME"),
        (LOG, {"column": ("wifi=ssid",)}, "no log has a column 'ssid'"),
        (LOG, {"column": ("person=user",)}, "is not FIELD=NAME"),
        (LOG, {"encoding": "klingon"}, "unknown encoding"),
        (b"PK\x03\x04 and so on", {}, "save it as CSV"),
        (gzip.compress(LOG.encode() * 50, mtime=0)[:-12], {}, "cut short or damaged"),
    ],
)
def test_what_cannot_be_read_names_its_cause(read, content, flags, message):
    with pytest.raises(NextpickError, match=message):
        read(content, **flags)


def test_an_empty_file_among_others_is_noted_but_a_faulty_one_is_an_error(read):
    assert len(read(LOG, "<calls/>").empty_files) == 1
    with pytest.raises(NextpickError, match="no usable row"):
        read(LOG, f"{HEADER}u,2023-12-07 10:00,a\n")


@pytest.mark.parametrize(
    ("start", "filler"),
    [
        ("", "a"),
        (HEADER, ","),
        ("", "["),
        ("[", " "),
        ('[{"a": "', "a"),
        ('[{"a": [', "1,"),
        ('{"a":', "["),
        ('<calls><call a="', "a"),
    ],
)
def test_an_endless_row_is_refused_without_being_held(read, start, filler):
    bomb = gzip.compress(start.encode()) + gzip.compress(filler.encode() * 2**20) * 200
    tracemalloc.start()
    try:
        with pytest.raises(NextpickError, match=r"line \d: a row can have at most"):
            read(bomb)
        assert tracemalloc.get_traced_memory()[1] < 20 * 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("content", ["[" * 100, '[{"a":' + "[" * 100_000], ids=["rows", "value"])
def test_deep_nesting_is_refused(read, content):
    with pytest.raises(NextpickError, match="nest"):
        read(content)


CELLS = st.sampled_from(["", "u", str(T), "outgoing", "1,5", "NA", "5", "x;y", 'a"b', "1e999"])
ANY = CELLS | st.text(st.characters(codec="utf-8"), max_size=6)
NAMES = ["user", "timestamp", "item", "contact", "direction", "duration", "latitude", "wifi"]
GOOD = ["u", str(T), "a", "", "", "", "", ""]
ROWS = st.lists(st.dictionaries(st.integers(1, 7), ANY, max_size=4), max_size=12).map(
    lambda changes: [GOOD] + [[cells.get(n, c) for n, c in enumerate(GOOD)] for cells in changes]
)


@given(ROWS, st.sampled_from(",;\t"))
def test_every_row_is_counted_once_in_every_format(read, rows, separator):
    table = io.StringIO()
    csv.writer(table, delimiter=separator).writerows([NAMES, *rows])
    objects = [dict(zip(NAMES, row, strict=True)) for row in rows]
    for content in table.getvalue(), json.dumps(objects), "\n".join(map(json.dumps, objects)):
        assert read(content, decimal="comma").rows == len(rows)


SAMPLES = [
    b"user;timestamp;contact;direction;duration\nu;17.12.2023 23:08;07700900123;missed;1,5\n",
    b'{"user":"u","timestamp":1701990508,"item":"a","latitude":1.5}\n[{"user":"u"}]\n',
    b'[{"number":"888","date":"1701990508000","type":"1"},\n{"type":[2]}]',
    b'<calls><call number="888" date="1701990508000" type="1"/></calls>',
    gzip.compress(LOG.encode(), mtime=0),
]
DAMAGE = st.binary(max_size=3) | st.sampled_from([b'"', b"\n", b"\\ud800", b"9" * 5000, b"e99"])


@settings(max_examples=400)
@given(st.sampled_from(SAMPLES), st.lists(st.tuples(st.integers(0, 90), DAMAGE), max_size=3))
def test_a_damaged_file_is_read_or_refused_but_never_crashes(read, content, damage):
    for at, junk in damage:
        content = content[:at] + junk + content[at + 1 :]
    with suppress(NextpickError):
        for event in read(content, timezone="UTC").events:
            assert json.loads(msgspec.json.encode(event.record()))["user"] == event.user
