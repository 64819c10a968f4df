"""The file that names the sources. Any mistake in it is a `NextpickError` of one line."""

import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, get_args

import msgspec
from msgspec import Meta, Struct

from nextpick.schemas import limits
from nextpick.schemas.errors import NextpickError
from nextpick.schemas.mapping import FIELDS, SIGNAL, ZONE, Mapping, code, is_field, paths
from nextpick.schemas.records import Call, Direction, Usage
from nextpick.schemas.times import zone_named

Format = Literal["json", "tsv", "registry"]
KEY, TIMESTAMP, HEADERS = "$key", "$timestamp", "$headers"

_Plain = str | int | float | bool
_Name = Annotated[str, Meta(pattern=r"^[A-Za-z0-9._-]{1,249}\Z")]
_VARIABLE = re.compile(r"\$\{(\w+)\}")


class _Source(Struct, forbid_unknown_fields=True):
    topic: _Name
    fields: dict[str, Any]
    format: Format = "json"
    set: dict[str, Any] = {}
    map: dict[str, dict[str, Any]] = {}
    where: dict[str, Any] = {}
    unless: dict[str, Any] = {}
    utc: bool = False


class _File(Struct, forbid_unknown_fields=True):
    source: Annotated[list[dict[str, Any]], Meta(min_length=1)]
    registry: dict[str, Any] = {}


class Topic(NamedTuple):
    """A record gives an event for each of the mappings that keeps it."""

    name: str
    format: Format
    mappings: list[Mapping]


class Sources(NamedTuple):
    """`registry` has the settings of Confluent's client."""

    topics: dict[str, Topic]
    registry: dict[str, Any]


def load(path: Path) -> Sources:
    place = str(path)
    try:
        file = msgspec.convert(tomllib.loads(path.read_text("utf-8-sig")), _File)
        topics: dict[str, Topic] = {}
        for number, written in enumerate(file.source, 1):
            place = f"{path}, source {number}"
            source = msgspec.convert(written, _Source)
            topic = topics.setdefault(source.topic, Topic(source.topic, source.format, []))
            if topic.format != source.format:
                raise ValueError(f"an earlier source reads this topic as {topic.format}")
            if source.format == "registry" and "url" not in file.registry:
                raise ValueError('it needs a table [registry], with url = "https://..."')
            topic.mappings.append(_mapping(source))
        place = f"{path}, [registry]"
        registry = {name: _expanded(value) for name, value in _flat(file.registry).items()}
    except UnicodeError:
        raise NextpickError(f"{path}: a TOML file must be saved as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise NextpickError(f"{path} is not valid TOML: {error}") from None
    except (ValueError, RecursionError) as error:
        raise NextpickError(f"{place}: {_reworded(error)}") from None
    return Sources(topics, registry)


def _mapping(source: _Source) -> Mapping:
    fields = {
        name: str(place) for name, place in _table(source.fields, "fields", str | int).items()
    }
    constants = _table(source.set, "set", _Plain)
    codes = {
        name: {code(old): new for old, new in _table(meanings, "map", _Plain).items()}
        for name, meanings in _by_field(source.map).items()
    }
    given = fields.keys() | constants.keys()
    if unknown := [name for name in [*given, *codes] if not is_field(name)]:
        known = ", ".join([*FIELDS, f"{SIGNAL}NAME", ZONE])
        raise ValueError(f"`{min(unknown)}` is no field of an event, which are: {known}")
    if both := fields.keys() & constants.keys():
        raise ValueError(f"`{min(both)}` is in both `fields` and `set`: keep one")
    if unread := codes.keys() - fields.keys():
        raise ValueError(f"`{min(unread)}` is in `map`, so it must be in `fields` too")
    is_call = "contact" in given or ("direction" in given and "item" not in given)
    needed = ["user", "timestamp", *(["contact", "direction"] if is_call else ["item"])]
    if missing := [name for name in needed if name not in given]:
        raise ValueError(f'`fields` must say where `{missing[0]}` is, as in {missing[0]} = "a.b"')
    if sum(name.startswith(SIGNAL) for name in given) > limits.SIGNALS:
        raise ValueError(f"an event can have at most {limits.SIGNALS} signals")
    directions = [constants.get("direction", "missed"), *codes.get("direction", {}).values()]
    if any(direction not in get_args(Direction) for direction in directions):
        raise ValueError("a `direction` must be outgoing, incoming or missed")
    _check_constants(constants)
    where, unless = _conditions(source.where, "where"), _conditions(source.unless, "unless")
    read = [path for place in fields.values() for option in paths(place) for path in option]
    for path in [*read, *where, *unless]:
        _check_path(path, source.format)
    return Mapping(fields, constants, codes, where, unless, source.utc)


def _check_constants(constants: dict[str, Any]) -> None:
    example = {"user": "u", "timestamp": 0, "item": "i", "contact": "", "direction": "missed"}
    try:
        for kind in (Usage, Call):
            msgspec.convert(example | constants, kind, strict=False)
    except msgspec.ValidationError as error:
        raise ValueError(f"in `set`: {error}") from None
    if ZONE in constants:
        try:
            zone_named(str(constants[ZONE]))
        except NextpickError as error:
            raise ValueError(str(error)) from None


def _check_path(path: str, format: Format) -> None:
    start = path.partition(".")[0]
    if not start or start == "$":
        raise ValueError(f"{path!r} is not a path like properties.app.name")
    if format == "tsv" and start not in (KEY, TIMESTAMP, HEADERS) and not _is_position(start):
        raise ValueError(f"{path!r} is no position: the columns of tsv are numbered from 1")


def _is_position(text: str) -> bool:
    return text.isdecimal() and int(text) > 0


def _conditions(written: dict[str, Any], key: str) -> dict[str, set[str]]:
    return {
        path: set(map(code, value if isinstance(value, list) else [value]))
        for path, value in _table(written, key, _Plain | list[_Plain]).items()
    }


def _table(written: dict[str, Any], key: str, kind: Any) -> dict[str, Any]:
    flat = _flat(written)
    for name, value in flat.items():
        try:
            msgspec.convert(value, kind)
        except msgspec.ValidationError as error:
            raise ValueError(f"`{name}` in `{key}`: {error}") from None
    return flat


def _by_field(codes: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    signals = {
        SIGNAL + name: msgspec.convert(meanings, dict[str, Any])
        for name, meanings in codes.get("context", {}).items()
    }
    return {name: meanings for name, meanings in codes.items() if name != "context"} | signals


def _flat(table: dict[str, Any], start: str = "") -> dict[str, Any]:
    """TOML takes an unquoted `a.b` for a table in a table."""
    flat: dict[str, Any] = {}
    for name, value in table.items():
        flat |= _flat(value, f"{start}{name}.") if type(value) is dict else {start + name: value}
    return flat


def _expanded(value: Any) -> Any:
    """`${NAME}` is an environment variable, so that the file need hold no secret."""
    if not isinstance(value, str):
        return value
    try:
        return _VARIABLE.sub(lambda found: os.environ[found[1]], value)
    except KeyError as error:
        raise ValueError(f"the environment variable {error.args[0]} is not set") from None


def _reworded(error: Exception) -> str:
    text = str(error).replace("Object contains unknown field", "there is no setting")
    text = text.replace("Object missing required field", "it needs").replace("`$.", "`")
    if "`source`" in text:
        return f"{text}; each source starts with a line [[source]]"
    if "`format`" in text:
        return f"{text}; the formats are json, tsv, and registry for Avro, Protobuf and JSON Schema"
    return text
