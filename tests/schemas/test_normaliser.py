from datetime import datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextpick.schemas import phones
from nextpick.schemas.errors import NextpickError, Refusal
from nextpick.schemas.normaliser import Normaliser
from nextpick.schemas.records import Call, Command, Usage
from nextpick.schemas.settings import Locale

NOW = 1_800_000_000
RULES = Normaliser(Locale())


def when(stamp, normaliser=RULES, **more):
    event = normaliser.event(Usage(user="u", timestamp=stamp, item="a", **more), NOW)
    return event.time, event.offset


@given(st.integers(946_684_800, NOW), st.integers(-720, 840))
def test_every_spelling_is_the_same_instant(second, offset):
    text = datetime.fromtimestamp(second, timezone(timedelta(minutes=offset))).isoformat()
    assert when(text) == when(text[:19], tz_offset_minutes=offset) == (second, offset)
    assert when(second) == when(second * 1000) == when(str(second)) == (second, None)


def test_z_gives_no_local_offset():
    assert when("2023-12-07t23:08:28z") == (1701990508, None)
    assert when("2023-12-07T23:08:28+00:00") == (1701990508, 0)


def test_a_time_without_a_zone_needs_the_setting():
    with pytest.raises(Refusal, match="--timezone"):
        when("2023-07-01 12:00:00")
    london = Normaliser(Locale(timezone="Europe/London"))
    assert when("2023-07-01 12:00:00", london) == (1688209200, 60)
    assert when("2023-12-01 12:00:00", london) == (1701432000, 0)


@pytest.mark.parametrize(
    "stamp", [0, -5, 315_964_800_000, NOW + 86_401, "nan", "inf", "0001-01-01T00:00+14:00"]
)
def test_bad_clocks(stamp):
    with pytest.raises(Refusal) as refused:
        when(stamp)
    assert refused.value.reason == "bad_clock"


@pytest.mark.parametrize(
    "spelling",
    [
        "+44 7700 900123",
        "00447700900123",
        "(07700) 900-123",
        "\u202a07700 900123\u202c",
        "tel:+447700900123",
    ],
)
def test_spellings_of_a_number(spelling):
    assert phones.contact(spelling, "GB") == "+447700900123"


@pytest.mark.parametrize("text", ["888", "007", "c7", "*#06#", "1-800-FLOWERS", "9" * 40])
def test_short_codes_and_opaque_ids_stay(text):
    assert phones.contact(text, "GB") == phones.contact(text, None) == text


@given(st.text("0123456789+ ()-", max_size=16), st.sampled_from([None, "GB", "US", "IT", "BR"]))
def test_a_contact_that_was_published_reads_back_as_itself(text, region):
    once = phones.contact(text, region)
    assert phones.contact(once, region) == once


def test_an_event_survives_publishing():
    call = Call(user=7, timestamp=NOW, contact=-1, direction="missed", domain="work", cell=12, id=0)
    event = RULES.event(call, NOW)
    assert (event.user, event.item, event.cell, event.id) == ("7", "", "12", "0")
    assert RULES.event(event.record(), NOW) == event


def test_a_control_needs_its_item():
    with pytest.raises(Refusal, match="`item`"):
        RULES.request(Command(user="u", timestamp=NOW, command="hide"), NOW)


@pytest.mark.parametrize("locale", [Locale(timezone="Mars/Olympus"), Locale(region="XX")])
def test_a_wrong_locale_is_refused(locale):
    with pytest.raises(NextpickError, match="unknown"):
        Normaliser(locale)
