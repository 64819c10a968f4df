"""For each type of schema: from its text, and that of its imports, to a reader of records."""

import base64
import io
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import confluent_kafka.schema_registry.protobuf  # noqa: F401 (It loads the well-known types.)
import fastavro
import orjson
from confluent_kafka.schema_registry.serde import SchemaId
from google.protobuf import descriptor_pool, json_format, message_factory
from google.protobuf.descriptor_pb2 import FileDescriptorProto

# From a record, and where the name of its schema ends, to plain values.
Reader = Callable[[bytes, int], Any]


def _json(text: str, imports: dict[str, str]) -> Reader:
    return lambda framed, start: orjson.loads(framed[start:])


def _avro(text: str, imports: dict[str, str]) -> Reader:
    named: dict[str, Any] = {}
    for imported in imports.values():
        fastavro.parse_schema(orjson.loads(imported), named)
    schema = fastavro.parse_schema(orjson.loads(text), named)
    return lambda framed, start: fastavro.schemaless_reader(
        io.BytesIO(framed[start:]), schema, None
    )


def _protobuf(text: str, imports: dict[str, str]) -> Reader:
    pool, added = descriptor_pool.DescriptorPool(), set[str]()

    def add(name: str, file: Any) -> None:
        added.add(name)
        for needed in file.dependency:
            if needed in imports and needed not in added:
                add(needed, _file(imports[needed]))
            elif needed not in added:
                known = descriptor_pool.Default().FindFileByName(needed)
                add(needed, FileDescriptorProto.FromString(known.serialized_pb))
        file.name = name
        pool.Add(file)

    add("(record)", top := _file(text))

    @lru_cache(maxsize=256)
    def message_class(first: int, *inner: int) -> Any:
        file = pool.FindFileByName(top.name)
        message = file.message_types_by_name[top.message_type[first].name]
        for index in inner:
            message = message.nested_types[index]
        return message_factory.GetMessageClass(message)

    def read(framed: bytes, start: int) -> Any:
        named = SchemaId("PROTOBUF")
        payload = named.from_bytes(io.BytesIO(framed)).read()
        return json_format.MessageToDict(
            message_class(*named.message_indexes).FromString(payload),
            always_print_fields_with_no_presence=True,
            preserving_proto_field_name=True,
            descriptor_pool=pool,
        )

    return read


def _file(text: str) -> Any:
    return FileDescriptorProto.FromString(base64.b64decode(text))


BY_TYPE = {"JSON": _json, "AVRO": _avro, "PROTOBUF": _protobuf}
