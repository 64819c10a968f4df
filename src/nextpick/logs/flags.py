"""A mapping, from the flags of a command."""

from nextpick.logs.batches import column_name
from nextpick.logs.exports import DETAILS
from nextpick.logs.settings import Reading
from nextpick.schemas.errors import NextpickError
from nextpick.schemas.mapping import FIELDS, SIGNAL, ZONE, Mapping, code, is_field


def mapping_of(reading: Reading) -> Mapping:
    mapping = Mapping(
        dict(_pair("--column", given, "NAME, as in user=device_id") for given in reading.column),
        dict(_pair("--set", given, "VALUE, as in direction=outgoing") for given in reading.set),
    )
    if both := mapping.fields.keys() & mapping.constants.keys():
        raise NextpickError(f"`{min(both)}` has both --column and --set: keep one")
    for given in reading.map:
        form = "CODE:VALUE,..., as in direction=1:incoming,2:outgoing"
        field, pairs = _pair("--map", given, form)
        for pair in pairs.split(","):
            written, colon, meaning = pair.rpartition(":")
            if not colon:
                raise NextpickError(f"--map {given!r} is not FIELD={form}")
            mapping.codes.setdefault(field, {})[code(written)] = meaning.strip()
    for given in reading.where:
        name, equals, values = given.partition("=")
        if not equals or not name.rstrip("!").strip():
            raise NextpickError(f"--where {given!r} is not NAME=VALUE or NAME!=VALUE")
        conditions = mapping.unless if name.endswith("!") else mapping.where
        listed = conditions.setdefault(name.removesuffix("!").strip(), set())
        listed.update(map(code, [values, *values.split(",")]))
    return mapping


def _pair(flag: str, given: str, form: str) -> tuple[str, str]:
    written, equals, value = given.partition("=")
    field = column_name(written)
    if not equals or not (is_field(field) or field in DETAILS):
        fields = ", ".join([*FIELDS, f"{SIGNAL}NAME", ZONE])
        raise NextpickError(f"{flag} {given!r} is not FIELD={form}; the fields are {fields}")
    return field, value.strip()
