"""A stand-in for the Schema Registry on loopback, and Confluent's own serializers to fill it.

It has the few routes that those serializers and nextpick use.
"""

import base64
import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pool, json_format, message_factory, text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.timestamp_pb2 import DESCRIPTOR as TIMESTAMP

LOGIN = "reader:secret"


class StandIn(ThreadingHTTPServer):
    """While `failure` is set, it answers every request with that status."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.schemas, self.subjects, self.failure, self.requests = [], {}, None, 0
        self.settings = {"url": self.url, "basic.auth.user.info": LOGIN}
        self.client = SchemaRegistryClient(self.settings)
        self.toml = f'[registry]\nurl = "{self.url}"\nbasic.auth.user.info = "{LOGIN}"\n'
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def avro(self, topic, schema, references=(), **conf):
        schema = Schema(json.dumps(schema), "AVRO", list(references))
        return _bound(AvroSerializer(self.client, schema, conf=conf), topic)

    def json(self, topic, schema):
        return _bound(JSONSerializer(json.dumps(schema), self.client), topic)

    def protobuf(self, topic, message, *files):
        """`files` are descriptors as text, imports first. The result takes a message as a dict."""
        pool = descriptor_pool.DescriptorPool()
        pool.AddSerializedFile(TIMESTAMP.serialized_pb)
        for file in files:
            pool.AddSerializedFile(
                text_format.Parse(file, FileDescriptorProto()).SerializeToString()
            )
        kind = message_factory.GetMessageClass(pool.FindMessageTypeByName(message))
        write = _bound(ProtobufSerializer(kind, self.client), topic)
        return lambda value: write(json_format.ParseDict(value, kind()))

    def answer(self, parts, query, body):
        match parts:
            case ["subjects", subject, *_] if body:
                schema = {
                    key: body[key] for key in ("schema", "schemaType", "references") if key in body
                }
                versions = self.subjects.setdefault(subject, [])
                self.schemas += [schema] * (schema not in self.schemas)
                versions += [schema] * (schema not in versions)
                return self._found(schema, query) | {"subject": subject, "version": len(versions)}
            case ["subjects", subject, "versions", version]:
                found = self._found(self.subjects[subject][int(version) - 1], query)
                return found | {"subject": subject, "version": int(version)}
            case ["schemas", "ids", number]:
                return self._found(dict(enumerate(self.schemas, 1))[int(number)], query)
            case ["schemas", "guids", guid]:
                return self._found(self.schemas[uuid.UUID(guid).int - 1], query)
        raise LookupError

    def _found(self, schema, query):
        number = self.schemas.index(schema) + 1
        if schema.get("schemaType") == "PROTOBUF" and query.get("format") != ["serialized"]:
            schema = schema | {"schema": 'syntax = "proto3";'}  # A registry gives .proto text.
        return schema | {"id": number, "guid": str(uuid.UUID(int=number))}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, size = urlsplit(self.path), int(self.headers.get("Content-Length", 0))
        body = json.loads(self.rfile.read(size) or "null")
        status, reply = self.server.failure, {"error_code": self.server.failure, "message": "No"}
        self.server.requests += 1
        if self.headers["Authorization"] != "Basic " + base64.b64encode(LOGIN.encode()).decode():
            status, reply = 401, {"error_code": 401, "message": "Unauthorized"}
        elif not status:
            try:
                parts = list(map(unquote, url.path.split("/")[1:]))
                status, reply = 200, self.server.answer(parts, parse_qs(url.query), body)
            except LookupError:
                status, reply = 404, {"error_code": 40403, "message": "Schema not found"}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


def _bound(serializer, topic):
    def write(value, headers=None, field=MessageField.VALUE):
        return serializer(value, SerializationContext(topic, field, headers))

    return write
