import json
from uuid import UUID

import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, header_schema_id_serializer
from confluent_kafka.serialization import MessageField
from hypothesis import given
from hypothesis import strategies as st

from nextpick.schemas.events import Event
from nextpick.streams.sources.formats import Unavailable
from tests.rig import T0
from tests.sources import company
from tests.sources.registry import LOGIN

KINDS = ["avro", "protobuf", "json schema"]
EVENTS = [
    Event("Zo\xeb", "app", T0 + 0.25, 0, 51.5, -0.125, "home", item="mail"),
    Event("7", "app", T0 + 1, item="chat"),
]
SOURCE = company.source("avro", "a")
OPENED = {"account": "u", "at": T0 * 1000, "app": {"name": "mail"}}


def test_every_type_of_schema_on_one_topic(converter, registry):
    writers = [company.writer(kind, "a", registry) for kind in KINDS]
    values = [write(event) for write in writers for event in EVENTS]
    convert = converter(SOURCE + registry.toml)
    assert convert(*values).events == EVENTS * 3
    asked = registry.requests
    assert convert(*values).events == EVENTS * 3 and registry.requests == asked


def test_a_schema_evolves(converter, registry):
    fields = company.AVRO["fields"]
    old = registry.avro("a", company.AVRO | {"fields": fields[:3]})
    renamed = {"name": "package", "type": "string"}
    new = registry.avro("a", company.AVRO | {"fields": [fields[-1], renamed, *fields[:2]]})
    values = old(OPENED), new(OPENED | {"package": "chat", "ssid": "home"}), old(OPENED)
    result = converter(SOURCE.replace("app.name", "package|app.name") + registry.toml)(*values)
    assert [(e.item, e.wifi) for e in result.events] == [
        ("mail", None),
        ("chat", "home"),
        ("mail", None),
    ]


def test_a_reference_a_typed_key_and_a_schema_named_in_a_header(converter, registry):
    _, at, app, *_ = company.AVRO["fields"]
    registry.client.register_schema("app", Schema(json.dumps(app["type"]), "AVRO"))
    schema = company.AVRO | {"fields": [at, {"name": "app", "type": "App"}]}
    in_header = {"schema.id.serializer": header_schema_id_serializer}
    write = registry.avro("a", schema, [SchemaReference("App", "app", 1)], **in_header)
    value = write(OPENED, headers := [])
    key = registry.avro("a", {"type": "string", "logicalType": "uuid"})
    convert = converter(SOURCE.replace('"account"', '"$key"') + registry.toml)
    result = convert(value, headers=headers, key=key(UUID(int=1), field=MessageField.KEY))
    assert result.events == [Event(str(UUID(int=1)), "app", T0, item="mail")] and headers


@pytest.mark.parametrize("failure", [401, 403, 404, 429, 500, 503])
def test_a_registry_that_fails_refuses_no_record(converter, registry, failure):
    value = company.writer("avro", "a", registry)(EVENTS[0])
    convert, registry.failure = converter(SOURCE + registry.toml), failure
    with pytest.raises(Unavailable, match=f"cannot get schema 1 .*{failure}"):
        convert(value)
    registry.failure = None
    assert convert(value).events == EVENTS[:1]


def test_the_login_comes_from_the_environment_and_stays_out_of_errors(
    converter, registry, monkeypatch
):
    value = company.writer("avro", "a", registry)(EVENTS[0])
    text = SOURCE + registry.toml.replace(LOGIN, "${LOGIN}")
    monkeypatch.setenv("LOGIN", "reader:mistyped")
    with pytest.raises(Unavailable, match="Unauthorized") as raised:
        converter(text)(value)
    monkeypatch.setenv("LOGIN", LOGIN)
    assert converter(text)(value).events == EVENTS[:1] and "mistyped" not in str(raised.value)


def test_what_no_schema_can_read_is_refused_alone(converter, registry):
    good = company.writer("avro", "a", registry)(EVENTS[0])
    registry.schemas.append({"schema": "no schema"})
    values = b"{}", b"", good[:9], b"\0\0\0\0\2a", b"\0\0\0\1\0a", b"\0\0\0\1\0b", good
    result = converter(SOURCE + registry.toml)(*values)
    assert result.events == EVENTS[:1]
    assert [r.reason for _, r in result.refused] == ["invalid_record"] * 3 + ["unknown_schema"] * 3


def test_a_new_schema_is_given_time_to_spread(converter, registry, monkeypatch):
    value = company.writer("avro", "a", registry)(EVENTS[0])
    late, answer = [KeyError(), KeyError()], registry.answer

    def lagging(*request):
        if late:
            raise late.pop()
        return answer(*request)

    monkeypatch.setattr(registry, "answer", lagging)
    assert converter(SOURCE + registry.toml)(value, timestamp=None).events == EVENTS[:1]
    assert not late


@pytest.mark.parametrize("kind", KINDS)
def test_a_damaged_record_never_crashes(converter, registry, kind):
    good = company.writer(kind, "a", registry)(EVENTS[0])
    convert = converter(SOURCE + registry.toml)

    @given(st.integers(5, len(good)), st.binary(max_size=9))
    def check(at, junk):
        result = convert(good[:at] + junk + good[at + 1 :], good)
        assert len(result.events) + len(result.refused) == 2 and result.events[-1] == EVENTS[0]

    check()
