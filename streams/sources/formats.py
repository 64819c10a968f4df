"""From the bytes of a source's record to the values that paths lead into."""

import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import orjson

from nextpick.schemas import limits
from nextpick.schemas.errors import NextpickError, Refusal
from nextpick.streams.sources.config import Sources, Topic

if TYPE_CHECKING:
    from nextpick.streams.sources.registry import Registry

RECORD_BYTES = 2 * limits.RECORD_BYTES  # What Kafka allows by default.

Record = Any  # One of aiokafka's: offset, timestamp, key, value and headers.


class SchemaNeeded(Exception):
    """The record can be read once `fetch()` has been awaited, which may raise `Unavailable`."""

    def __init__(self, fetch: Callable[[], Any]) -> None:
        self.fetch = fetch
        self.offset = -1  # Of the record.


class Unavailable(NextpickError):
    """The registry gave no answer about a schema. It may later."""


class Decoder:
    """Methods raise `Refusal` or `SchemaNeeded`."""

    def __init__(self, topic: str, registry: "Registry | None") -> None:
        self._topic = topic
        self._registry: Any = registry

    def key(self, record: Record, arrival: float) -> Any:
        return text(record.key)

    def value(self, record: Record, arrival: float) -> Any:
        raise NotImplementedError


class _Json(Decoder):
    def value(self, record: Record, arrival: float) -> Any:
        try:
            return orjson.loads(record.value)
        except orjson.JSONDecodeError as error:
            hint = ': is the format "registry"?' if record.value[:1] in (b"\0", b"\1") else ""
            raise Refusal("invalid_json", f"JSON is malformed ({error.msg}){hint}") from None


class _Tsv(Decoder):
    def value(self, record: Record, arrival: float) -> Any:
        if (line := text(record.value)) is None:
            raise Refusal("invalid_record", "the record is not UTF-8 text")
        return ("", *line.rstrip("\r\n").split("\t"))  # Columns are numbered from 1.


class _Registered(Decoder):
    """A schema is named at the start of the bytes, or in a header."""

    def value(self, record: Record, arrival: float) -> Any:
        name = dict(record.headers).get("__value_schema_id") or b""
        return self._registry.read(f"{self._topic}-value", name + record.value, arrival)

    def key(self, record: Record, arrival: float) -> Any:
        framed = (dict(record.headers).get("__key_schema_id") or b"") + (record.key or b"")
        if framed[:1] not in (b"\0", b"\1"):
            return text(record.key)
        return self._registry.read(f"{self._topic}-key", framed, arrival)


_DECODERS = {"json": _Json, "tsv": _Tsv, "registry": _Registered}


def text(raw: bytes | None) -> str | None:
    try:
        return None if raw is None else raw.decode()
    except UnicodeDecodeError:
        return None


def decoder_of(topic: Topic, registry: "Registry | None") -> Decoder:
    return _DECODERS[topic.format](topic.name, registry)


def registry_of(sources: Sources) -> "Registry | None":
    """Its libraries are only loaded, and only needed, if a source uses it."""
    if all(topic.format != "registry" for topic in sources.topics.values()):
        return None
    try:
        with warnings.catch_warnings(record=True):  # They warn about their own dependencies.
            from nextpick.streams.sources.registry import Registry
    except ImportError as error:
        raise NextpickError(
            f'format = "registry" needs more libraries ({error}): pip install "nextpick[registry]"'
        ) from None
    return Registry(sources.registry)
