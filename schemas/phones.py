"""One spelling for each phone number."""

import re
from functools import lru_cache

from nextpick.schemas.errors import NextpickError

# Android's presentation codes, and the words that networks send in place of a number.
_WITHHELD = {"", "-1", "-2", "-3", "anonymous", "private", "restricted", "unknown", "withheld"}
# Numbers copied from a contacts app come with direction marks and typographic dashes.
_DIALLED = re.compile(r"(tel:)?[\d\s+()./\-\u200e\u200f\u2010-\u2015\u202a-\u202e]+")


def region_named(code: str) -> str:
    import phonenumbers  # Slow to import, and only calls need it.

    if code.upper() not in phonenumbers.SUPPORTED_REGIONS:
        raise NextpickError(f"unknown region {code!r}: use a two-letter country code like GB")
    return code.upper()


@lru_cache(maxsize=65_536)
def contact(text: str, region: str | None) -> str:
    """E.164 for a full number, "" for a withheld one, and anything else as it is."""
    if text.strip().lower() in _WITHHELD:
        return ""
    if not _DIALLED.fullmatch(text):
        return text
    import phonenumbers

    try:
        number = phonenumbers.parse(text, region)
    except phonenumbers.NumberParseException:
        return text
    verdict = phonenumbers.is_possible_number_with_reason(number)
    if verdict != phonenumbers.ValidationResult.IS_POSSIBLE:
        return text
    return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)
