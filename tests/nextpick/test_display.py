import json
from datetime import UTC, datetime

from hypothesis import given
from hypothesis import strategies as st

from nextpick.schemas.records import Prediction, Suggestion
from nextpick.terminal.display import harmless, json_text, show


def prediction(*items):
    return Prediction(
        "u", "app", "cll", datetime(2024, 1, 1, tzinfo=UTC), "event", "1", 3, [*items]
    )


def test_one_line_without_reasons(capsys):
    show(prediction(Suggestion("mail\x1b[2J\n", 2.0, 0.414), Suggestion("地图", 1.0)), False)
    expected = "2024-01-01 00:00:00Z  u  app  cll  mail\\x1b[2J\\n 41%, 地图\n"
    assert capsys.readouterr().out == expected


def test_a_line_for_each_item_with_reasons(capsys):
    show(prediction(Suggestion("mail", 2.0, 0.5, ["used often", "after \r"])), False)
    assert capsys.readouterr().out.splitlines()[1:] == ["  1. mail 50%  used often; after \\r"]


@given(st.text(st.characters(codec="utf-8", max_codepoint=0x2100)))
def test_any_name_is_safe_and_json_keeps_it(name):
    assert harmless(name).isprintable()
    assert json.loads(json_text(name)) == name
    assert not any(c < " " or "\x7f" <= c <= "\x9f" for c in json_text(name))
