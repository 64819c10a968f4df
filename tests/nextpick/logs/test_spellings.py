from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextpick.schemas.errors import NextpickError

T = datetime(2023, 12, 17, 23, 8, 28, tzinfo=UTC).timestamp()


def stamps(*cells):
    return "user\ttimestamp\titem\n" + "".join(f"u\t{cell}\ta\n" for cell in cells)


def days(log):
    return [f"{datetime.fromtimestamp(event.time, UTC):%Y-%m-%d}" for event in log.events]


def durations(separator, *cells):
    rows = [["user", "timestamp", "contact", "direction", "duration"]]
    rows += [["u", f"{T:.0f}", "c", "outgoing", f'"{cell}"'] for cell in cells]
    return "\n".join(map(separator.join, rows))


@pytest.mark.parametrize(
    "cell",
    [
        "1702854508",
        "1702854508000",
        "1702854508,0",
        "1,702,854,508",
        "1.702854508E+09",
        "2023-12-17T23:08:28Z",
        "20231217T230828Z",
        "2023-12-17 23:08:28",
        "2023-12-17 23:08:28 UTC",
        "2023-12-18 00:08:28 +0100",
        "2023/12/17 23:08:28",
        "17/12/2023 23:08:28",
        "17/12/23 23:08:28",
        "17.12.2023 23:08:28,000",
        "12/17/2023 11:08:28\u202fPM",
        "12/18/2023 12:08:28 a.m. GMT+01:00",
        "17-Dec-23 23:08:28",
        "December 17, 2023 at 11:08:28 PM",
        "Sun, 17 Dec 2023 23:08:28 GMT",
        "45277.9642129630",
        "45277,9642129630",
    ],
)
def test_spellings_of_one_instant(read, cell):
    assert [event.time for event in read(stamps(cell), timezone="UTC").events] == [T]


@given(
    st.lists(st.integers(0, 10**8), min_size=1, max_size=6),
    st.sampled_from(["%d/%m/%Y %H:%M:%S", "%m/%d/%y %I:%M:%S %p", "%y-%m-%d %H:%M:%S"]),
)
def test_dates_are_read_rightly_or_called_ambiguous(read, seconds, form):
    moments = [datetime(2015, 1, 1, tzinfo=UTC) + timedelta(seconds=s) for s in sorted(seconds)]
    table = stamps(*(moment.strftime(form) for moment in moments))
    try:
        log = read(table, timezone="UTC")
    except NextpickError as error:
        assert "--date-order" in str(error)
        log = read(table, timezone="UTC", date_order=form[1:8:3].lower())
    assert [event.time for event in log.events] == [moment.timestamp() for moment in moments]


def test_the_last_row_can_show_the_order_of_the_first(read):
    log = read(stamps(*["01/02/2024 10:00"] * 600, "01/13/2024 10:00"), timezone="UTC")
    assert days(log) == ["2024-01-02"] * 600 + ["2024-01-13"]


def test_an_ambiguous_date_names_the_file_the_line_and_the_flag(read):
    table = stamps("01/01/2024 10:00", "01/02/2024 10:00")
    with pytest.raises(NextpickError, match=r"a\.tsv, line 3: .*01/02/2024.*--date-order dmy"):
        read(table, name="a.tsv", timezone="UTC")
    assert days(read(table, timezone="UTC", date_order="dmy")) == ["2024-01-01", "2024-02-01"]


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2), (0, 2, 1)])
def test_a_file_that_mixes_date_orders_is_refused(read, order):
    cells = ["13/01/2024 10:00", "01/02/2024 10:00", "01/14/2024 10:00"]
    with pytest.raises(NextpickError, match=r"mixes spellings.*--date-order"):
        read(stamps(*(cells[index] for index in order)), timezone="UTC")


def test_a_date_against_the_given_order_is_refused(read):
    log = read(stamps("01/02/2024 10:00", "01/14/2024 10:00"), timezone="UTC", date_order="dmy")
    assert days(log) == ["2024-02-01"]
    assert "--date-order dmy" in log.examples["invalid_field"][0].cause


def test_dates_with_points_are_day_first(read):
    assert days(read(stamps("01.02.2024 10:00"), timezone="UTC")) == ["2024-02-01"]


def test_times_without_a_zone_need_one(read):
    table = stamps("2023-07-01 12:00:00", "17/12/2023 12:00")
    with pytest.raises(NextpickError, match=r"line 2: .*--timezone"):
        read(table)
    log = read(table, timezone="Europe/London")
    assert [(event.time % 86_400 / 3600, event.offset) for event in log.events] == [
        (11, 60),
        (12, 0),
    ]


def test_an_unset_clock_among_epoch_times_is_no_spreadsheet_date(read):
    log = read(stamps("45277", "1702854508"), timezone="UTC")
    assert len(log.events) == 1 and log.refused == {"bad_clock": 1}


@pytest.mark.parametrize("cell", ["31/02/2024 10:00", "17/12/2023 13:00 PM", "17/12/2023 9:00 EST"])
def test_what_is_no_time_is_refused(read, cell):
    assert read(stamps(cell, "1702854508"), timezone="UTC").refused == {"invalid_field": 1}


@pytest.mark.parametrize(
    ("separator", "cells", "seconds"),
    [
        (",", ["1.234"], [1.234]),
        (",", ["1,234", "2.5"], [1234, 2.5]),
        (",", ["1,234.5"], [1234.5]),
        (";", ["1.234", "2,5"], [1234, 2.5]),
        (";", ["1,234", "2,5"], [1.234, 2.5]),
        (";", ["1\xa0234,5", "0,125"], [1234.5, 0.125]),
    ],
)
def test_numbers_follow_their_file(read, separator, cells, seconds):
    assert [event.duration for event in read(durations(separator, *cells)).events] == seconds


def test_an_ambiguous_number_names_the_line_and_the_flag(read):
    table = durations(";", "5", "1.234")
    with pytest.raises(NextpickError, match=r"line 3: `duration` '1\.234'.*--decimal comma"):
        read(table)
    assert read(table, decimal="comma").events[1].duration == 1234
    assert read(table, decimal="point").events[1].duration == 1.234
