"""The OpenAPI document of the approval API."""

import functools
from importlib.metadata import version
from typing import Any

from pydantic.json_schema import models_json_schema

from bot.api import bodies

LONGEST_WAIT = 60
_PROBLEMS = {
    400: "The request is malformed.",
    401: "The key is missing or wrong.",
    403: "This caller may not ask for that action.",
    404: "This caller has no such request.",
    409: "It conflicts with what is stored.",
    413: "The body is too large.",
    422: "A field is not valid. `fields` names it.",
    429: "Too many requests, or too many open ones. See Retry-After.",
    503: "The store did not confirm it, or a look-up failed. It is safe to send it again.",
}
_ID = {"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}
_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "required": True,
    "schema": {"type": "string", "pattern": "^[ -~]{1,255}$"},
}
_WAIT = {
    "name": "wait",
    "in": "query",
    "description": f"Seconds to hold on while it is pending. More than {LONGEST_WAIT} counts as {LONGEST_WAIT}.",
    "schema": {"type": "integer", "minimum": 0, "maximum": 999999},
}


def _content(name: str, media: str = "application/json") -> dict[str, Any]:
    return {"content": {media: {"schema": {"$ref": f"#/components/schemas/{name}"}}}}


def _operation(name: str, summary: str, parameters: list[Any], problems: list[int], body: str = "") -> dict[str, Any]:
    responses = {"201" if name == "ask" else "200": {"description": "The request.", **_content("Request")}}
    for status in sorted([401, 503, *problems, *([400, 413, 422] if body else [])]):
        responses[str(status)] = {"description": _PROBLEMS[status], **_content("Problem", "application/problem+json")}
    takes = {"requestBody": {"required": True, **_content(body)}} if body else {}
    return {"operationId": name, "summary": summary, "parameters": parameters, **takes, "responses": responses}


@functools.cache
def document() -> dict[str, Any]:
    models = (bodies.Ask, bodies.Result, bodies.Request, bodies.Problem)
    _, schemas = models_json_schema(
        [(model, "validation") for model in models], ref_template="#/components/schemas/{model}"
    )
    one = "/v1/requests/{id}"
    return {
        "openapi": "3.1.0",
        "info": {"title": "teams-approval-bot approval API", "version": version("teams-approval-bot")},
        "security": [{"caller": []}],
        "paths": {
            "/v1/requests": {"post": _operation("ask", "Ask for approval.", [_KEY], [403, 409, 429], "Ask")},
            one: {"get": _operation("get", "Read a request, or wait for its decision.", [_ID, _WAIT], [400, 404])},
            f"{one}/claim": {"post": _operation("claim", "Take the one right to run it.", [_ID], [404, 409])},
            f"{one}/result": {"post": _operation("report", "Say how it ended.", [_ID], [404, 409], "Result")},
            f"{one}/cancel": {"post": _operation("cancel", "Withdraw it before it is claimed.", [_ID], [404, 409])},
        },
        "components": {
            "schemas": schemas["$defs"],
            "securitySchemes": {"caller": {"type": "http", "scheme": "bearer"}},
        },
    }
