"""The API's OpenAPI document, made from the records."""

from importlib.metadata import version
from typing import Any

import msgspec

from nextpick.schemas import limits
from nextpick.schemas.http import Accepted, ErasureReceipt, HttpCommand, PredictRequest, Problem
from nextpick.schemas.records import Call, Prediction, Usage

_KINDS = PredictRequest, HttpCommand, Usage, Call, Prediction, Accepted, ErasureReceipt, Problem
_PROBLEMS = {
    "400": "The body is wrong. `detail` names the field.",
    "401": "The token is missing or wrong.",
    "404": "Nothing is held about the user.",
    "409": "The user's state does not allow it.",
    "413": "The body is too long.",
    "503": "The user's worker is away. Try again after `Retry-After` seconds.",
}


def document() -> dict[str, Any]:
    references, schemas = msgspec.json.schema_components(
        _KINDS, ref_template="#/components/schemas/{name}"
    )
    ref = dict(zip(_KINDS, references, strict=True))

    def operation(name: str, summary: str, reply: dict[str, Any], body: object = None) -> Any:
        responses = {"200": {"description": summary, "content": reply}} | {
            status: {"description": meaning, "content": _json(ref[Problem])}
            for status, meaning in _PROBLEMS.items()
            if status != "404" or name == "export"
        }
        taken = {"requestBody": {"required": True, "content": _json(body)}} if body else {}
        return {"operationId": name, "summary": summary, "responses": responses} | taken

    event = {"anyOf": [ref[Usage], ref[Call]]}
    array = {"type": "array", "items": event, "minItems": 1, "maxItems": limits.ARRAY_LENGTH}
    user = {"type": "string", "minLength": 1, "maxLength": limits.ID_LENGTH}
    listed, lines = _json(ref[Prediction]), {"application/x-ndjson": {"schema": {"type": "string"}}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "nextpick", "version": version("nextpick")},
        "security": [{"token": []}],
        "paths": {
            "/v1/predict": {
                "post": operation("predict", "The list for now.", listed, ref[PredictRequest])
            },
            "/v1/events": {
                "post": operation(
                    "publish",
                    "Kafka has the events, which are one user's.",
                    _json(ref[Accepted]),
                    {"anyOf": [event, array]},
                )
            },
            "/v1/commands": {
                "post": operation("command", "The list after a command.", listed, ref[HttpCommand])
            },
            "/v1/users/{user}": {
                "parameters": [{"name": "user", "in": "path", "required": True, "schema": user}],
                "get": operation("export", "All that is held about the user.", lines),
                "delete": operation("erase", "The user is erased.", _json(ref[ErasureReceipt])),
            },
        },
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _json(schema: object) -> dict[str, Any]:
    return {"application/json": {"schema": schema}}
