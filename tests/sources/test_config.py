import pytest

from nextpick.schemas.errors import NextpickError

FIELDS = 'fields = { user = "u", timestamp = "t", item = "i" }\n'
START = '[[source]]\ntopic = "a"\n'
GOOD = START + FIELDS
TYPED = GOOD + 'format = "registry"\n[registry]\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", r"it needs `source`; each source starts with a line \[\[source\]\]"),
        (GOOD.replace("[[source]]", "[source]"), r"\[\[source\]\]"),
        (GOOD + "where = {", r"is not valid TOML: .*end of document"),
        (GOOD + GOOD + "wehre = {}", "source 2: there is no setting `wehre`"),
        (START, "source 1: it needs `fields`"),
        (GOOD.replace('"a"', '"a b"'), "`topic`"),
        (GOOD + 'format = "avro"', "registry for Avro"),
        (GOOD + 'format = "registry"', r"it needs a table \[registry\]"),
        (GOOD + 'format = "tsv"', "'u' is no position"),
        (GOOD + GOOD + 'format = "tsv"', "source 2: an earlier source reads this topic as json"),
        (GOOD.replace("item", "app"), "`app` is no field of an event"),
        (GOOD.replace("item", "contact"), "must say where `direction` is"),
        (GOOD.replace('"i"', '""'), "'' is not a path"),
        (GOOD.replace('"i"', '"$.i"'), r"'\$.i' is not a path"),
        (GOOD.replace('"i"', '["i"]'), "`item` in `fields`: Expected"),
        (GOOD + 'set = { item = "x" }', "`item` is in both"),
        (GOOD + 'set = { direction = "sideways" }', "outgoing, incoming or missed"),
        (GOOD + "set = { tz_offset_minutes = 9999 }", "`set`.*tz_offset_minutes"),
        (GOOD + 'map = { wifi = { 1 = "x" } }', "`wifi` is in `map`"),
        (GOOD + "where = { day = 2024-01-01 }", "`day` in `where`"),
        (TYPED + 'url = "registry:8081"', "must start with https://"),
        (TYPED + 'url = "http://127.0.0.1:1"\npasword = "x"', "Unrecognized properties: pasword"),
        (TYPED + 'url = "${NO_SUCH_NAME}"', "NO_SUCH_NAME is not set"),
    ],
    ids=range(23),
)
def test_a_mistake_is_one_line(converter, text, message):
    with pytest.raises(NextpickError, match=message) as raised:
        converter(text)
    assert "\n" not in str(raised.value)
