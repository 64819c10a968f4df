import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextpick.schemas import limits, wire
from nextpick.schemas.errors import Refusal
from nextpick.schemas.records import Usage

decode = wire.Decoder(Usage)


def nested(depth, item="a"):
    extra = "[" * (depth - 1) + "]" * (depth - 1)
    return f'{{"user": "u", "timestamp": 1, "item": {json.dumps(item)}, "x": {extra}}}'.encode()


@given(st.text('[]{}"\\a', min_size=1, max_size=200))
def test_only_real_brackets_count_as_nesting(item):
    assert decode(nested(limits.NESTING, item)).item == item
    with pytest.raises(Refusal, match="nest"):
        decode(nested(limits.NESTING + 1, item))


@pytest.mark.parametrize("spelling", ["NaN", "Infinity", "-Infinity", "1e999"])
def test_a_number_that_is_not_finite_is_named(spelling):
    with pytest.raises(Refusal, match="latitude"):
        decode(f'{{"user": "u", "timestamp": 1, "item": "a", "latitude": {spelling}}}'.encode())


def test_an_array_is_split_and_anything_else_is_not():
    assert wire.elements(b' [{"a": [1]}, 2]') == [b'{"a": [1]}', b"2"]
    assert wire.elements(b'{"a": []}') is None
    with pytest.raises(Refusal, match="empty"):
        wire.elements(b"[]")
