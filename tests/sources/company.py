"""App openings as a company might write them: Segment's JSON, Avro and Protobuf."""

import json
from datetime import UTC, datetime, timedelta, timezone

_APP = {"type": "record", "name": "App", "fields": [{"name": "name", "type": "string"}]}
AVRO = {
    "type": "record",
    "name": "Opened",
    "fields": [
        {"name": "account", "type": "string"},
        {"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {"name": "app", "type": _APP},
        {"name": "offset", "type": ["null", "int"], "default": None},
        {"name": "lat", "type": ["null", "double"], "default": None},
        {"name": "lon", "type": ["null", "double"], "default": None},
        {"name": "ssid", "type": ["null", "string"], "default": None},
    ],
}
PROTOBUF = (
    """name: "app.proto" package: "shop" syntax: "proto3"
    message_type { name: "App" field { name: "name" number: 1 type: TYPE_STRING } }""",
    """name: "opened.proto" package: "shop" syntax: "proto2"
    dependency: "app.proto" dependency: "google/protobuf/timestamp.proto"
    message_type { name: "Unused" }
    message_type { name: "Events" nested_type { name: "Opened"
      field { name: "account" number: 1 type: TYPE_STRING }
      field { name: "at" number: 2 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" }
      field { name: "app" number: 3 type: TYPE_MESSAGE type_name: ".shop.App" }
      field { name: "offset" number: 4 type: TYPE_SINT32 }
      field { name: "lat" number: 5 type: TYPE_DOUBLE }
      field { name: "lon" number: 6 type: TYPE_DOUBLE }
      field { name: "ssid" number: 7 type: TYPE_STRING } } }""",
)
_TYPED = """format = "registry"
fields = { user = "account", timestamp = "at", item = "app.name", tz_offset_minutes = "offset", \
latitude = "lat", longitude = "lon", wifi = "ssid" }
"""
_SEGMENT = """where = { event = "App Opened" }
fields = { user = "userId", timestamp = "timestamp", item = "properties.app.package", \
latitude = "context.location.latitude", longitude = "context.location.longitude", \
wifi = "properties.ssid" }
"""


def source(kind, topic):
    return f'[[source]]\ntopic = "{topic}"\n' + (_SEGMENT if kind == "segment" else _TYPED)


def writer(kind, topic, registry=None):
    """From an `Event` to the bytes of a record."""
    if kind == "segment":
        return lambda event: json.dumps(segment(event)).encode()
    if kind == "avro":
        write = registry.avro(topic, AVRO)
        return lambda event: write(_typed(event) | {"at": round(event.time * 1000)})
    write = (
        registry.protobuf(topic, "shop.Events.Opened", *PROTOBUF)
        if kind == "protobuf"
        else registry.json(topic, {"title": "Opened", "type": "object"})
    )
    return lambda event: write(_typed(event))


def segment(event):
    context = {
        "app": {"name": "Launcher", "version": "4.2.0", "build": "4200"},
        "device": {"manufacturer": "Acme", "model": "One", "type": "android"},
        "library": {"name": "analytics-kotlin", "version": "1.16.3"},
        "locale": "en-GB",
        "network": {"bluetooth": False, "cellular": True, "wifi": event.wifi is not None},
        "os": {"name": "Android", "version": "14"},
    }
    if event.latitude is not None:
        context["location"] = {"latitude": event.latitude, "longitude": event.longitude}
    return {
        "type": "track",
        "event": "App Opened",
        "userId": event.user,
        "anonymousId": "507f191e-810c-4972-9de8-60ea5e7c2b11",
        "messageId": f"{event.user}-{event.time}",
        "timestamp": _written(event.time, event.offset),
        "sentAt": _written(event.time + 1),
        "properties": {"app": {"package": event.item}, "ssid": event.wifi},
        "context": context,
        "integrations": {},
    }


def _typed(event):
    return {
        "account": event.user,
        "at": _written(event.time),
        "app": {"name": event.item},
        "offset": event.offset,
        "lat": event.latitude,
        "lon": event.longitude,
        "ssid": event.wifi,
    }


def _written(time, offset=None):
    zone = UTC if offset is None else timezone(timedelta(minutes=offset))
    text = datetime.fromtimestamp(time, zone).isoformat(timespec="milliseconds")
    return text.replace("+00:00", "Z") if offset is None else text
