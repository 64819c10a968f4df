"""From the bytes of a Kafka value to typed records."""

import json
import re
from itertools import accumulate
from typing import Generic, TypeVar

import msgspec

from nextpick.schemas import limits
from nextpick.schemas.errors import Refusal
from nextpick.schemas.records import Input

R = TypeVar("R", bound=Input)

_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
# NaN and Infinity are not JSON, but Python writes them.
_NOT_FINITE = re.compile(rb'"(\w{1,64})"\s*+:\s*+-?(?:NaN|Infinity)')
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))
_split = msgspec.json.Decoder(list[msgspec.Raw]).decode


def elements(value: bytes | None) -> list[bytes] | None:
    """The elements of an array, or None for any other value. Raises `Refusal` past a limit."""
    if value is None:
        raise Refusal("invalid_json", "the record's value is null")
    if len(value) > limits.RECORD_BYTES:
        raise Refusal("over_limit", f"a record can have at most {limits.RECORD_BYTES} bytes")
    if value[:1] == b"{" or not value.lstrip().startswith(b"["):
        return None
    try:
        parts = _split(value)
    except (ValueError, RecursionError):
        parts = _split_lax(value)
    if not parts:
        raise Refusal("invalid_field", "the array is empty")
    if len(parts) > limits.ARRAY_LENGTH:
        raise Refusal("over_limit", f"an array can have at most {limits.ARRAY_LENGTH} events")
    return list(map(bytes, parts))


class Decoder(Generic[R]):
    """Decodes one record of a type. Raises `Refusal`, naming the field where there is one."""

    def __init__(self, kind: type[R]) -> None:
        self._decode = msgspec.json.Decoder(kind).decode

    def __call__(self, value: bytes) -> R:
        _check_nesting(value)
        try:
            return self._decode(value)
        except msgspec.ValidationError as error:
            problem, at, field = str(error).rpartition(" - at ")  # The problem may quote the value.
            raise Refusal("invalid_field", problem[:200] + at + field) from None
        except ValueError as error:
            if found := _NOT_FINITE.search(value):
                field = found[1].decode()
                raise Refusal("invalid_field", f"`{field}` is not a finite number") from None
            raise Refusal("invalid_json", str(error)) from None


def _split_lax(value: bytes) -> list[msgspec.Raw]:
    """Split an array that holds NaN, so that only the elements with one are refused."""
    _check_nesting(value)
    try:
        return [msgspec.Raw(json.dumps(element)) for element in json.loads(value)]
    except (ValueError, RecursionError) as error:
        raise Refusal("invalid_json", f"JSON is malformed: {error}") from None


def _check_nesting(value: bytes) -> None:
    if value.count(b"{") + value.count(b"[") <= limits.NESTING:
        return
    brackets = _STRING.sub(b"", value).translate(None, _NOT_BRACKETS)
    depths = accumulate(1 if bracket in b"[{" else -1 for bracket in brackets)
    if any(depth > limits.NESTING for depth in depths):
        raise Refusal("over_limit", f"a record can nest at most {limits.NESTING} deep")
