"""Records in the Schema Registry's wire format. Each is read with the schema that wrote it."""

import asyncio
import logging
import math
import time
from functools import partial
from typing import Any, NamedTuple
from uuid import UUID

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError

from nextpick.schemas.errors import NextpickError, Refusal
from nextpick.streams.sources import readers
from nextpick.streams.sources.formats import SchemaNeeded, Unavailable
from nextpick.streams.sources.readers import Reader

_SCHEMA_NOT_FOUND = 40403
_NAME_BYTES = {b"\0": 5, b"\1": 17}  # A marker, and then the schema's id or its GUID.
_REMEMBERED = 4096
# A schema that has just been registered may not have reached every server of the registry.
_SETTLING_SECONDS = 10


class _Unusable(NamedTuple):
    """Why a schema cannot be used, and when that was first and last found."""

    cause: str
    since: float
    checked: float


class Registry:
    def __init__(self, settings: dict[str, Any]) -> None:
        if not all(url.strip().startswith("http") for url in str(settings["url"]).split(",")):
            raise NextpickError("[registry]: `url` must start with https:// or http://")
        try:
            self._client = SchemaRegistryClient({"timeout": 10, "max.retries": 0} | settings)
        except (ValueError, TypeError, OSError) as error:
            raise NextpickError(f"[registry]: {error}") from None
        logging.getLogger("httpx").setLevel(logging.WARNING)  # It would log each URL.
        self._readers: dict[tuple[str, bytes], Reader] = {}
        self._unusable: dict[tuple[str, bytes], _Unusable] = {}
        self._turn = asyncio.Lock()

    def read(self, subject: str, framed: bytes, arrival: float) -> Any:
        """It never waits. Raises `SchemaNeeded` or `Refusal`."""
        size = _NAME_BYTES.get(framed[:1], math.inf)
        if len(framed) < size:
            raise Refusal("invalid_record", "it was not written by a Schema Registry serializer")
        key = subject, framed[: int(size)]
        if (reader := self._readers.get(key)) is None:
            known = self._unusable.get(key)
            if known and known.checked >= min(arrival, known.since) + _SETTLING_SECONDS:
                if time.time() < known.checked + _SETTLING_SECONDS:
                    raise Refusal("unknown_schema", known.cause)
                known = None
            raise SchemaNeeded(partial(self._fetch, key, 1 if known else 0))
        try:
            return reader(framed, len(key[1]))
        except Exception as error:  # These libraries raise all sorts for damaged bytes.
            cause = f"it does not fit schema {_name(key[1])}: {type(error).__name__} {error}"
            raise Refusal("invalid_record", cause[:200]) from None

    async def _fetch(self, key: tuple[str, bytes], delay: float) -> None:
        await asyncio.sleep(delay)
        async with self._turn:
            now = time.time()
            try:
                if key not in self._readers:
                    _remember(self._readers, key, await asyncio.to_thread(self._reader, *key))
            except Refusal as refusal:
                since = self._unusable[key].since if key in self._unusable else now
                _remember(self._unusable, key, _Unusable(refusal.detail, since, now))

    def _reader(self, subject: str, name: bytes) -> Reader:
        try:
            schema = self._schema(subject, name, None)
            form = "serialized" if schema.schema_type == "PROTOBUF" else None
            schema = self._schema(subject, name, form) if form else schema
            imports: dict[str, str] = {}
            self._add_imports(schema, form, imports)
        except Exception as error:
            if isinstance(error, SchemaRegistryError) and error.error_code == _SCHEMA_NOT_FOUND:
                raise Refusal(
                    "unknown_schema", f"the registry has no schema {_name(name)}"
                ) from None
            raise Unavailable(
                f"cannot get schema {_name(name)} from the registry ({type(error).__name__}: "
                f"{str(error)[:200]}): check that it is up, and the settings under [registry]"
            ) from None
        try:
            return readers.BY_TYPE[schema.schema_type or "AVRO"](schema.schema_str, imports)
        except Exception as error:
            cause = f"schema {_name(name)} cannot be used: {type(error).__name__} {error}"
            raise Refusal("unknown_schema", cause[:200]) from None

    def _schema(self, subject: str, name: bytes, form: str | None) -> Any:
        self._client.clear_caches()  # They do not tell one form from another.
        if len(name) > 5:
            return self._client.get_schema_by_guid(_name(name), form)
        try:
            return self._client.get_schema(int(_name(name)), subject, form)
        except SchemaRegistryError as error:
            if error.http_status_code not in (403, 404):
                raise
            # The producer may name its subjects after something other than the topic.
            try:
                return self._client.get_schema(int(_name(name)), None, form)
            except SchemaRegistryError as second:
                raise (error if error.http_status_code == 403 else second) from None

    def _add_imports(self, schema: Any, form: str | None, imports: dict[str, str]) -> None:
        """Each after those that it imports itself."""
        for reference in schema.references or ():
            if reference.name not in imports and schema.schema_type != "JSON":
                imported = self._client.get_version(
                    reference.subject, reference.version, True, form
                )
                self._add_imports(imported.schema, form, imports)
                imports[reference.name] = imported.schema.schema_str


def _name(name: bytes) -> str:
    return str(UUID(bytes=name[1:]) if len(name) > 5 else int.from_bytes(name[1:]))


def _remember(memory: dict[Any, Any], key: Any, value: Any) -> None:
    if len(memory) >= _REMEMBERED:
        del memory[next(iter(memory))]
    memory[key] = value
