import gzip
import json

import pytest

from nextpick.schemas import wire
from nextpick.schemas.errors import NextpickError
from nextpick.schemas.normaliser import Normaliser
from nextpick.schemas.records import Call, Usage
from nextpick.schemas.settings import Locale

T = 1701990508
ROWS = [
    {"user": 7, "timestamp": T, "item": "Mail [1]", "wifi": "HOME", "unknown": {"a": [1]}},
    {"user": "007", "timestamp": "2023-12-08T09:00:00+01:00", "contact": "", "direction": "missed"},
    {"user": "u", "timestamp": T * 1000 + 10**8, "item": "gym", "domain": "place", "id": "e1"},
]
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)
FORMS = {
    "lines": LINES,
    "gzip": gzip.compress(LINES.encode()),
    "windows": "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
    "array": json.dumps(ROWS),
    "indented array": json.dumps(ROWS, indent=2),
    "indented objects": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "lines of arrays": f"{json.dumps(ROWS[:2])}\n{json.dumps(ROWS[2])}\n",
    "capitals in one row": LINES.replace('"user"', '"User"', 1),
    "number as text": LINES.replace(f"{T},", f'"{T}",'),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_events_that_the_worker_would_make(read, form):
    records = [
        wire.Decoder(Call if "contact" in row else Usage)(json.dumps(row).encode()) for row in ROWS
    ]
    log = read(FORMS[form])
    assert log.events == [Normaliser(Locale()).event(record, 2 * T) for record in records]
    assert log.rows == 3


@pytest.mark.parametrize(
    ("line", "reason", "cause"),
    [
        ('{"user": "u", "times', "invalid_json", "truncated"),
        ("17", "invalid_field", "object"),
        ('{"user": "u", "timestamp": NaN, "item": "a"}', "invalid_field", "timestamp"),
        (f'{{"user": null, "timestamp": {T}, "item": "a"}}', "invalid_field", "user"),
        (f'{{"user": ["u"], "timestamp": {T}, "item": "a"}}', "invalid_field", "user"),
        (f'{{"user": "u", "timestamp": {T}, "direction": "missed"}}', "invalid_field", "contact"),
        ('{"a":' * 5000, "over_limit", "nest"),
    ],
    ids=range(7),
)
def test_a_bad_line_costs_only_that_line(read, line, reason, cause):
    log = read(f"{LINES}{line}\n{LINES}")
    assert len(log.events) == 6 and log.refused == {reason: 1}
    (example,) = log.examples[reason]
    assert example.line == 4 and cause in example.cause


def test_a_bad_first_line_costs_only_that_line(read):
    log = read("// exported on Friday\n" + LINES)
    assert len(log.events) == 3 and log.refused == {"invalid_json": 1}


@pytest.mark.parametrize("indent", [None, 1])
def test_an_array_can_be_far_longer_than_a_row(read, indent):
    rows = [{"user": "u", "timestamp": T + n, "item": f"app {n}"} for n in range(40_000)]
    rows[-1]["timestamp"] = 0
    log = read(json.dumps(rows, indent=indent))
    assert [event.item for event in log.events] == [row["item"] for row in rows[:-1]]
    assert log.examples["bad_clock"][0].line == (5 * 39_999 + 2 if indent else 1)


@pytest.mark.parametrize("cut", [1, 12])
def test_an_array_that_is_cut_short_is_refused(read, cut):
    with pytest.raises(NextpickError, match="cut short"):
        read(json.dumps(ROWS)[:-cut])


def test_a_command_is_not_taken_for_a_selection(read):
    log = read(LINES + json.dumps({"user": "u", "timestamp": T, "command": "hide", "item": "a"}))
    assert len(log.events) == 3 and log.left_out == {"commands": 1}


@pytest.mark.parametrize("fault", [{"item": "\ud800"}, {"timestamp": 10**400}, {"user": 10**30}])
def test_values_that_no_record_can_hold_are_refused(read, fault):
    log = read(json.dumps([ROWS[0], ROWS[0] | fault]))
    assert len(log.events) == 1 and log.refused.total() == 1


def test_a_data_frames_whole_numbers(read):
    row = {"user": "u", "timestamp": T, "item": "a", "tz_offset_minutes": 60.0, "wifi": None}
    assert read(json.dumps([row])).events[0].offset == 60
