"""A loopback Messages API that rejects what the real one documents as invalid."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "key-for-the-fake"
VERSIONS = {"2023-06-01", "2026-10-21"}
MODELS = {"claude-opus-5-6", "claude-sonnet-5-6", "claude-haiku-5-5", "claude-haiku-4-5"}
NO_THINKING = "claude-haiku-4-5"
THINKING = {"low": 3_000, "medium": 7_000, "high": 15_000}
"""Invented lengths. That they count against `max_tokens`, and that the default is high, is documented."""
SPEND_LIMIT = (
    "You have reached your specified API usage limits. You will regain access on 2030-01-01 at 00:00 UTC."
)
FIELDS = {
    *("model", "max_tokens", "messages", "system", "output_config", "metadata", "stop_sequences"),
    *("stream", "thinking", "tools", "tool_choice", "service_tier", "cache_control"),
}
SCHEMA_KEYWORDS = {
    *("type", "properties", "required", "additionalProperties", "items", "enum", "const", "anyOf"),
    *("allOf", "$ref", "$defs", "title", "description", "default", "format"),
}
ERRORS = {
    400: "invalid_request_error",
    401: "authentication_error",
    404: "not_found_error",
    429: "rate_limit_error",
    500: "api_error",
    529: "overloaded_error",
}


def case_in(request):
    """The JSON document that Rootcase sent."""
    return json.loads(request["messages"][0]["content"].removeprefix("<case>").removesuffix("</case>"))


def honest(case):
    """A reply that keeps to whatever case it is given."""
    causes = case["causes"]
    return {
        "causes": [{key: cause[key] for key in ("asset", "column", "grade")} for cause in causes],
        "evidence": [case["checks"][0]["id"]],
        "root_cause": " ".join(f"It starts in `{cause['name']}`." for cause in causes),
        "mechanism": f"The faulty rows reach `{case['checks'][0]['name']}`.",
        "impact": "Whatever reads them is wrong until they are put right.",
        "next_step": f"Correct `{causes[0]['name']}` and run `dbt build`.",
    }


def lying(case):
    """A reply that blames an asset which the case does not hold."""
    return honest(case) | {
        "causes": [{"asset": "model.elsewhere.invented_rates", "column": "rate", "grade": "proven"}],
        "root_cause": "`invented_rates` holds 98,765 wrong rates.",
    }


class FakeAnthropic:
    """`with FakeAnthropic(write) as api`: `write` turns the case that was sent into a dict or raw text.

    For anything but a diagnosis, give `answer`, which gets the request's whole body.
    Set `stop_reason`, `statuses` (errors to answer first), `raw_body`, `out_of_money` or `hang`
    to make it misbehave.
    """

    def __init__(self, write=honest, answer=None):
        self.write = write
        self.answer = answer
        self.stop_reason = "end_turn"
        self.statuses = []
        self.raw_body = None
        self.hang = self.out_of_money = False
        self.requests = []
        self.closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.fake = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.env = {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": self.url}

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()


def _schema_problems(schema):
    yield from (f"schema: {keyword} is not supported" for keyword in set(schema) - SCHEMA_KEYWORDS)
    if schema.get("type") == "object" and schema.get("additionalProperties") is not False:
        yield "schema: additionalProperties must be false"
    children = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
    children += [*schema.get("anyOf", []), *schema.get("allOf", [])]
    for child in children + ([schema["items"]] if "items" in schema else []):
        yield from _schema_problems(child)


def _problems(body):
    yield from (f"{field}: Extra inputs are not permitted" for field in set(body) - FIELDS)
    yield from (f"{field}: Field required" for field in {"model", "max_tokens", "messages"} - set(body))
    if not isinstance(body["max_tokens"], int) or body["max_tokens"] < 0:
        yield "max_tokens: must be a whole number"
    if not body["messages"] or body["messages"][-1]["role"] != "user":
        yield "messages: must end with a user message"
    if any(turn["role"] not in ("user", "assistant") or not turn["content"] for turn in body["messages"]):
        yield "messages: each needs a role and content"
    if body["model"] == NO_THINKING and "effort" in body.get("output_config", {}):
        yield "This model does not support the effort parameter."
    if output := body.get("output_config", {}).get("format"):
        if set(output) != {"type", "schema"} or output["type"] != "json_schema":
            yield "output_config.format: needs type json_schema and a schema"
        yield from _schema_problems(output["schema"])


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        model = self.path.removeprefix("/v1/models/")
        if self.headers["x-api-key"] != KEY and self.headers["authorization"] != f"Bearer {KEY}":
            return self._error(401, "invalid API key")
        if self.server.fake.statuses:
            return self._error(self.server.fake.statuses.pop(0), "Try again")
        if model not in MODELS:
            return self._error(404, f"model: {model}")
        about = {"type": "model", "id": model, "display_name": model, "created_at": "2026-01-01T00:00:00Z"}
        return self._send(200, json.dumps(about))

    def do_POST(self):
        fake = self.server.fake
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        fake.requests.append(body)
        if self.path != "/v1/messages":
            return self._error(404, "Not found")
        if self.headers["x-api-key"] != KEY and self.headers["authorization"] != f"Bearer {KEY}":
            return self._error(401, "invalid API key")
        if self.headers["anthropic-version"] not in VERSIONS:
            return self._error(400, "anthropic-version: header is required")
        if problem := next(_problems(body), None):
            return self._error(400, problem)
        if body["model"] not in MODELS:
            return self._error(404, f"model: {body['model']}")
        if fake.statuses:
            return self._error(fake.statuses.pop(0), "Try again")
        if fake.out_of_money:
            return self._error(400, SPEND_LIMIT)
        if fake.hang:
            return fake.closing.wait()
        reply = fake.answer(body) if fake.answer else fake.write(case_in(body))
        text = reply if isinstance(reply, str) else json.dumps(reply)
        output, stop = body.get("output_config", {}), fake.stop_reason
        if {"thought", "thinking", "reasoning"} & set(
            output.get("format", {}).get("schema", {}).get("required", ())
        ):
            text, stop = "", "refusal"
        elif body["model"] != NO_THINKING and THINKING[output.get("effort", "high")] >= body["max_tokens"]:
            text, stop = "", "max_tokens"
        message = {
            "id": f"msg_{len(fake.requests)}",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": [
                {"type": "thinking", "thinking": "", "signature": "c2ln"},
                {"type": "text", "text": text},
            ],
            "stop_reason": stop,
            "stop_sequence": None,
            "usage": {"input_tokens": len(json.dumps(body)) // 4, "output_tokens": len(text) // 4},
        }
        return self._send(200, fake.raw_body or json.dumps(message))

    def _error(self, status, message):
        self._send(
            status, json.dumps({"type": "error", "error": {"type": ERRORS[status], "message": message}})
        )

    def _send(self, status, text):
        data = text.encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
