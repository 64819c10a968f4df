import json

import pytest

from nextpick.schemas.errors import NextpickError

T = 1701990508
HEADER = "user,timestamp,item"
SEGMENT = {
    "userId": "u",
    "sentAt": "2023-07-01T12:00:00.000Z",
    "type": "track",
    "properties": {"app": {"package": "org.mail"}, "tags": ["x", "y"], "a.b": "dotted"},
    "context": {"library": {"name": "analytics"}, "locale": "en-GB", "timezone": "Asia/Kolkata"},
}
COLUMNS = ("user=userId", "timestamp=sentAt", "item=properties.app.package")


def lines(*rows):
    return "\n".join(map(json.dumps, rows))


@pytest.mark.parametrize(
    ("place", "item"),
    [
        ("properties.app.package", "org.mail"),
        ("properties.tags.1", "y"),
        ("properties.a.b", "dotted"),
        ("type+properties.tags.0", "track x"),
        ("properties.name|properties.tags.7|type", "track"),
    ],
)
def test_places(read, place, item):
    assert read(lines(SEGMENT), column=(*COLUMNS, f"item={place}")).events[0].item == item


def test_a_path_leads_into_json_in_a_cell(read):
    table = f'user,timestamp,Data\nu,{T},"{{""app"": ""a""}}"\nu,{T},broken\n'
    log = read(table, column=("item=data.app",))
    assert [event.item for event in log.events] == ["a"] and log.refused.total() == 1


def test_a_column_whose_name_has_a_plus_is_that_column(read):
    assert (
        read(f"user,timestamp,a,b,a+b\nu,{T},1,2,3\n", column=("item=a+b",)).events[0].item == "3"
    )


def test_where_comes_before_the_kind_of_log_is_told(read):
    others = [{"type": "identify"}] * 1000 + [SEGMENT | {"type": "page"}]
    log = read(lines(*others, SEGMENT), column=COLUMNS, where=("type=track,screen",))
    assert (log.usable, log.left_out.total(), log.refused.total()) == (1, 1001, 0)


def test_where_compares_as_people_would(read):
    table = f"{HEADER},n,test\nu,{T},a,2.0,FALSE\nu,{T},b,2,TRUE\nu,{T},c,3,\nu,{T},d,2,\n"
    log = read(table, where=("n=2", "test!=true"))
    assert [event.item for event in log.events] == ["a", "d"]


def test_the_name_of_a_zone_gives_the_local_time(read):
    rows = SEGMENT, SEGMENT | {"context": {"timezone": "Mars"}}, SEGMENT | {"context": None}
    log = read(lines(*rows), column=(*COLUMNS, "timezone=context.timezone"))
    assert [event.offset for event in log.events] == [330, None, None]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"where": ("kind=track",)}, "no log has a column 'kind': check --where"),
        ({"where": ("type=none",)}, "all were left out"),
        ({"where": ("type",)}, "is not NAME=VALUE"),
        ({"map": ("direction=1",)}, "is not FIELD=CODE:VALUE"),
        ({"set": ("user=me",)}, "both --column and --set"),
        ({"column": (*COLUMNS, "wifi=context.ssid")}, "no log has a column 'context.ssid'"),
    ],
)
def test_a_mistake_in_a_flag_is_named(read, flags, message):
    with pytest.raises(NextpickError, match=message):
        read(lines(SEGMENT), **{"column": COLUMNS} | flags)


def test_signals_are_the_same_in_a_table_and_in_json(read):
    table = f"{HEADER},context.headPhones,Context.n,context.q\nu,{T},a,TRUE,2.0,ch\nu,{T},b,,,\n"
    row = {"user": "u", "timestamp": T, "item": "a"}
    nested = row | {"context": {"headPhones": True, "q": "ch", "n": 2}}
    flat = row | {"context.headPhones": True, "context.q": "ch", "context.n": 2.0}
    for content in table, lines(nested, row), lines(flat, row):
        log = read(content)
        signals = [event.context for event in log.events]
        assert signals == [{"headPhones": "true", "n": "2", "q": "ch"}, None] and not log.notes


@pytest.mark.parametrize(
    ("content", "column"),
    [
        (lines(SEGMENT), COLUMNS),
        (lines(SEGMENT | {"context": {"ip": "192.0.2.1"}}), COLUMNS),
        (lines(SEGMENT | {"user": "u", "timestamp": T, "item": "a"}), ()),
        (f"{HEADER},context.ip,context.library.name\nu,{T},a,192.0.2.1,analytics\n", ()),
        (f"{HEADER},context\nu,{T},a,at home\n", ()),
    ],
    ids=range(5),
)
def test_another_programs_context_is_neither_refused_nor_learned(read, content, column):
    log = read(content, column=column)
    assert [event.context for event in log.events] == [None]
    assert "--column context.NAME=PATH" in log.notes[0]


def test_a_signal_that_is_not_unicode_is_never_learned(read):
    row = {"user": "u", "timestamp": T, "item": "a"}
    bad = [{"context": {"q": "\ud800"}}, {"context": {"\ud800": 1}}, {"context.q": "\ud800"}]
    log = read(json.dumps([row] + [row | each for each in bad] + [row | {"context.\ud800": 1}]))
    assert {event.context is None for event in log.events} == {True}


def test_a_signal_can_be_taken_from_anywhere(read):
    log = read(lines(SEGMENT), column=(*COLUMNS, "context.lang=context.locale"))
    assert log.events[0].context == {"lang": "en-GB"} and not log.notes
