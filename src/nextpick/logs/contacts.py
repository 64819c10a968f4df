"""Without a region, one phone number written in two ways is two contacts. This notices it."""

import re
from operator import attrgetter

import phonenumbers

from nextpick.logs.log import FileLog
from nextpick.schemas.events import Event

_WATCHED = 65_536
_ENDING = 8  # Digits that two different contacts are unlikely to share.
_NUMBER = re.compile(r"[-+()./\d\s]+")
_DIGIT = re.compile(r"\d")


class Spellings:
    def __init__(self) -> None:
        self._has_noticed = False
        self._seen: set[str] = set()
        self._by_ending: dict[str, str] = {}

    def watch(self, events: list[Event], log: FileLog) -> None:
        if self._has_noticed or len(self._seen) >= _WATCHED:
            return
        for contact in sorted(set(map(attrgetter("item"), events)) - self._seen):
            self._seen.add(contact)
            if _NUMBER.fullmatch(contact) and len(digits := _digits(contact)) >= _ENDING:
                other = self._by_ending.setdefault(digits[-_ENDING:], contact)
                if other != contact and _are_one(other, contact):
                    log.note(
                        "a phone number is written in several ways, which count as different "
                        f"contacts: name its country, as in --region {_region(other, contact)}"
                    )
                    self._has_noticed = True
                    return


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
