"""Notices contacts that are valid one by one, and wrong together."""

import re
from operator import attrgetter

import phonenumbers

from nextpick.logs.log import FileLog
from nextpick.schemas.events import Event

_WATCHED = 65_536
_ENDING = 8  # Digits that two different contacts are unlikely to share.
_NUMBER = re.compile(r"[-+()./\d\s]+")
_DIGIT = re.compile(r"\d")


class Contacts:
    """Those of one file."""

    def __init__(self, region: str | None, log: FileLog) -> None:
        self._region = region
        self._log = log
        self._seen: set[str] = set()
        self._by_ending: dict[str, str] = {}
        self._calls = 0

    def watch(self, events: list[Event]) -> None:
        self._calls += len(events)
        if len(self._seen) >= _WATCHED:
            return
        for contact in sorted(set(map(attrgetter("item"), events)) - self._seen):
            self._seen.add(contact)
            if not self._region and len(contact) >= _ENDING and _NUMBER.fullmatch(contact):
                self._compare(contact)

    def finish(self) -> None:
        if self._seen == {""} and self._calls > 1:
            self._log.note("every call is from a withheld number: is `contact` the right column?")

    def _compare(self, contact: str) -> None:
        """Without a region, one number that is written in two ways is two contacts."""
        other = self._by_ending.setdefault(_digits(contact)[-_ENDING:], contact)
        if other != contact and _are_one(other, contact):
            self._region = _region(other, contact)  # Once is enough.
            self._log.note(
                "a phone number is written in several ways, which count as different contacts: "
                f"name its country, as in --region {self._region}"
            )


def _digits(contact: str) -> str:
    return "".join(_DIGIT.findall(contact)).lstrip("0")


def _are_one(*pair: str) -> bool:
    shorter, longer = sorted(map(_digits, pair), key=len)
    return longer.endswith(shorter) and not all(contact.startswith("+") for contact in pair)


def _region(*pair: str) -> str:
    """That of a spelling with a country code, or else an example."""
    for contact in pair:
        try:
            country = phonenumbers.parse(contact).country_code
        except phonenumbers.NumberParseException:
            continue
        return phonenumbers.region_code_for_country_code(country or 0)
    return "GB"
