import gzip

import pytest

from nextpick.schemas.errors import NextpickError
from nextpick.schemas.events import Event

T = 1701990508
HEADER = "user,timestamp,item\n"
CLEAN = f"""user,timestamp,contact,direction,duration,latitude,longitude
007,{T},+447700900123,outgoing,62.5,51.501,-0.124
7,{T + 60},,missed,0,,
"""
EVENTS = [
    Event(
        "007",
        "call",
        T,
        None,
        51.501,
        -0.124,
        item="+447700900123",
        direction="outgoing",
        duration=62.5,
    ),
    Event("7", "call", T + 60, item="", direction="missed", duration=0),
]
TOP, FIRST, SECOND = CLEAN.splitlines(keepends=True)
FORMS = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "spaces": CLEAN.replace(",", " , "),
    "capitals": CLEAN.upper(),
    "quotes": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "blank rows": f"\n{TOP}\n{FIRST},,,,,,\n  \n{SECOND}\n\n",
    "title": "[Calls], December\n\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "short row": CLEAN.replace("0,,\n", "0\n"),
    "other row order": TOP + SECOND + FIRST,
    "two files joined": f"\ufeff{TOP}{FIRST}\ufeff{TOP}{SECOND}",
    "kept as text": CLEAN.replace("007,", '="007",'),
    "missing values": CLEAN.replace("0,,\n", "0,NA,NaN\n"),
    "typographic minus": CLEAN.replace("-", "\u2212"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_spreadsheets_form_reads_like_the_clean_one(read, form):
    log = read(FORMS[form])
    assert log.events == EVENTS
    assert not log.refused


def test_titles_and_repeated_headers_are_counted(read):
    log = read("Calls\n,,\n" + CLEAN + TOP)
    assert log.left_out == {"lines above the header": 1, "repeated headers": 1}


def test_ids_stay_text(read):
    names = ["007", "7", "NA", "null", "1e5", "TRUE", "12/31"]
    log = read(HEADER + "".join(f"{name},{T},{name}\n" for name in names))
    assert [(event.user, event.item) for event in log.events] == [(name, name) for name in names]


def test_accents_and_no_break_spaces_have_one_spelling(read):
    log = read(f"{HEADER}u,{T},Caf\xe9 Map\nu,{T},Cafe\u0301\xa0Map\n")
    assert {event.item for event in log.events} == {"Caf\xe9 Map"}


def test_equal_ids_share_one_string(read):
    first, *_, last = read(HEADER + f"user1,{T},org.mail\n" * 600).events
    assert first.user is last.user and first.item is last.item


@pytest.mark.parametrize(
    ("row", "reason", "cause"),
    [
        (f",{T},a", "invalid_field", "`user`"),
        ("u,,a", "invalid_field", "`timestamp`"),
        (f"u,{T},", "invalid_field", "`item`"),
        (f"u,{T},{'a' * 5000}", "invalid_field", "item"),
        (f"u,{T},Mail, Inc", "invalid_field", "4 cells"),
        (f'u,{T},"Mail" app', "invalid_field", "not valid CSV"),
        (f'u,{T},"a\nu,{T},b"', "invalid_field", "spans lines"),
        (f"4.47701E+11,{T},a", "invalid_field", "`user` was rounded"),
        ("u,1.39E+09,a", "invalid_field", "`timestamp` was rounded"),
        ("u,315532800,a", "bad_clock", "clock"),
        ("Total,,", "invalid_field", "`timestamp`"),
    ],
)
def test_a_faulty_row_is_refused_alone_with_its_line(read, row, reason, cause):
    log = read(f"{HEADER}u,{T},first\n\n{row}\nu,{T},last\n")
    assert [event.item for event in log.events] == ["first", "last"]
    assert log.refused == {reason: 1}
    (example,) = log.examples[reason]
    assert example.line == 4 and cause in example.cause


def test_lines_are_counted_through_cells_of_several_lines(read):
    rows = f'u,{T},a,"two\nlines"\n' + f"u,{T},a,\n" * 700 + "u,never,a,\n"
    log = read("user,timestamp,item,note\n" + rows)
    assert len(log.events) == 701
    assert log.examples["invalid_field"][0].line == 704


def test_an_unclosed_quote_refuses_the_file_rather_than_swallow_rows(read):
    with pytest.raises(NextpickError, match="line 3: a quote opens here"):
        read(f'{HEADER}u,{T},a\nu,{T},"b\nu,{T},c\n')


def test_a_column_named_twice_is_ambiguous(read):
    with pytest.raises(NextpickError, match="line 1: two columns are named `item`"):
        read(f"user,timestamp,item,Item\nu,{T},a,b\n")


def test_usage_and_calls_can_share_a_table(read):
    log = read(
        f"user,timestamp,item,contact,direction\nu,{T},a,,NA\nu,{T},,c,Outgoing\nu,{T},,,missed\n"
    )
    assert [(event.domain, event.item, event.direction) for event in log.events] == [
        ("app", "a", None),
        ("call", "c", "outgoing"),
        ("call", "", "missed"),
    ]
