"""How a setting is declared. The command line makes a flag and a variable of each."""

from dataclasses import dataclass, field
from typing import TypeVar

T = TypeVar("T")


def setting(default: T, help: str, **limits: float) -> T:
    """A dataclass field. `min` and `max` bound a number; a tuple is a flag that repeats."""
    return field(default=default, metadata={"help": help, "limits": limits})


@dataclass(frozen=True)
class Locale:
    timezone: str | None = setting(
        None,
        "Zone of times written without one, and of users who never sent an offset "
        "(who are otherwise in UTC), such as Europe/London.",
    )
    region: str | None = setting(
        None, "Country of phone numbers written without a country code, such as GB."
    )
