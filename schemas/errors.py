"""The two ways nextpick says no."""

from typing import Literal

Reason = Literal[
    "invalid_json",
    "invalid_field",
    "bad_clock",
    "over_limit",
    "forgotten",
    "unreadable_state",
    "invalid_record",
    "unknown_schema",
]


class NextpickError(Exception):
    """Ends a command. The message is one line: the symptom, its likely cause and the remedy."""


class Refusal(Exception):
    """Refuses one input, and the stream or the file goes on."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail

    def __str__(self) -> str:
        return self.detail
