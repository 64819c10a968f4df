"""Numbers as spreadsheets write them."""

import re
import unicodedata

_LONGEST = 40


def _notation(mark: str, groups: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{groups}]\d{{3}})+|\d+" if groups else r"\d+"
    return re.compile(rf"([+-]?(?:{whole}|(?=[{mark}]\d)))(?:[{mark}](\d*))?([eE][+-]?\d{{1,3}})?")


_PLAIN = {"point": _notation(".", ""), "comma": _notation(",", "")}
_GROUPED = {"point": _notation(".", ", '\u2019"), "comma": _notation(",", ". '\u2019")}
_UNGROUP = str.maketrans("", "", ",. '\u2019")


def readings(cell: str, *, thousands: bool) -> dict[str, str]:
    """The number as Python writes it, under each decimal mark that the cell fits."""
    if len(cell) > _LONGEST:
        return {}
    cell = unicodedata.normalize("NFKC", cell).replace("\u2212", "-")
    return {
        mark: f"{found[1].translate(_UNGROUP)}.{found[2] or ''}{found[3] or ''}"
        for mark, notation in (_GROUPED if thousands else _PLAIN).items()
        if (found := notation.fullmatch(cell))
    }
