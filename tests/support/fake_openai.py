"""A loopback Chat Completions API that rejects what OpenAI's strict mode documents as invalid."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "key-for-the-compatible-fake"
KEY_VARIABLE = "FAKE_ENDPOINT_KEY"
MODEL = "small-model"
FIELDS = {
    *("model", "messages", "max_completion_tokens", "max_tokens", "response_format"),
    *("temperature", "top_p", "seed", "stop", "stream", "tools", "tool_choice"),
}
SCHEMA_KEYWORDS = {
    *("type", "properties", "required", "additionalProperties", "items", "enum", "anyOf"),
    *("$ref", "$defs", "title", "description"),
}


class FakeOpenAI:
    """`with FakeOpenAI(answer) as api`: `answer` turns the request's body into a dict or raw text.

    Set `finish_reason`, `refusal`, `usage`, `statuses` (errors to answer first), `retry_after`, `raw_body`,
    `unknown_field` or `hang` to make it misbehave. With `key=None` it asks for no key, like a local server.
    """

    def __init__(self, answer=lambda request: {"answer": "from the endpoint"}, key=KEY):
        self.answer = answer
        self.key = key
        self.finish_reason = "stop"
        self.refusal = None
        self.usage = {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100}
        self.statuses = []
        self.retry_after = "0"
        self.raw_body = None
        self.hang = False
        self.unknown_field = None
        self.requests = []
        self.headers = []
        self.closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.fake = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        self.env = {KEY_VARIABLE: key} if key else {}

    def toml(self, name="spare"):
        """Its entry in rootcase.toml."""
        key = f'api_key_env = "{KEY_VARIABLE}"\n' if self.key else ""
        return f'[[llm.endpoints]]\nname = "{name}"\nbase_url = "{self.url}"\nmodel = "{MODEL}"\n{key}'

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()


def _schema_problems(schema):
    yield from (f"'{keyword}' is not permitted" for keyword in set(schema) - SCHEMA_KEYWORDS)
    if "$ref" in schema and len(schema) > 1:
        yield "$ref cannot have other keywords"
    if schema.get("type") == "object":
        if schema.get("additionalProperties") is not False:
            yield "'additionalProperties' is required to be supplied and to be false"
        if set(schema.get("required", ())) != set(schema.get("properties", ())):
            yield "'required' must include every key in properties"
    children = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
    for child in children + schema.get("anyOf", []) + ([schema["items"]] if "items" in schema else []):
        yield from _schema_problems(child)


def _problems(body):
    yield from (f"Unrecognized request argument: {field}" for field in set(body) - FIELDS)
    yield from (f"{field} is required" for field in ("model", "messages") if not body.get(field))
    for message in body["messages"]:
        if message.get("role") not in ("system", "user", "assistant") or not message.get("content"):
            yield "Each message needs a role and content"
    if body.get("max_completion_tokens", 1) < 1:
        yield "max_completion_tokens must be at least 1"
    match body.get("response_format", {"type": "text"}):
        case {"type": "json_schema", "json_schema": {"name": name, "schema": schema} as given}:
            if not re.fullmatch(r"[\w-]{1,64}", name):
                yield "json_schema.name is not valid"
            if given.get("strict"):
                if schema.get("type") != "object":
                    yield "The schema's root must be an object"
                yield from _schema_problems(schema)
        case {"type": "json_object"}:
            if "json" not in json.dumps(body["messages"]).lower():
                yield "'messages' must contain the word 'json'"
        case {"type": "text"}:
            pass
        case _:
            yield "response_format is not valid"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if not self._refused("/v1/models"):
            model = {"id": MODEL, "object": "model", "created": 0, "owned_by": "fake"}
            self._send(200, json.dumps({"object": "list", "data": [model]}))

    def do_POST(self):
        fake = self.server.fake
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        fake.requests.append(body)
        fake.headers.append(dict(self.headers))
        if fake.unknown_field in body:
            detail = {"type": "extra_forbidden", "loc": ["body", fake.unknown_field]}
            return self._send(422, json.dumps({"object": "error", "message": {"detail": [detail]}}))
        if self._refused("/v1/chat/completions"):
            return None
        if problem := next(_problems(body), None):
            return self._error(400, problem)
        if body["model"] != MODEL:
            return self._error(404, f"The model {body['model']} does not exist")
        if fake.hang:
            return fake.closing.wait()
        reply = fake.answer(body)
        text = reply if isinstance(reply, str) else json.dumps(reply)
        message = {"role": "assistant", "content": None if fake.refusal else text, "refusal": fake.refusal}
        completion = {
            "id": f"chatcmpl-{len(fake.requests)}",
            "object": "chat.completion",
            "created": 0,
            "model": MODEL,
            "choices": [{"index": 0, "message": message, "finish_reason": fake.finish_reason}],
            "usage": fake.usage,
        }
        return self._send(200, fake.raw_body or json.dumps(completion))

    def _refused(self, path):
        fake = self.server.fake
        if self.path != path:
            self._error(404, "Unknown request URL")
        elif fake.key and self.headers["authorization"] != f"Bearer {fake.key}":
            self._error(401, f"Incorrect API key provided: {self.headers['authorization']}")
        elif fake.statuses:
            self._error(fake.statuses.pop(0), "Try again")
        else:
            return False
        return True

    def _error(self, status, message):
        kind = "server_error" if status >= 500 else "invalid_request_error"
        self._send(status, json.dumps({"error": {"message": message, "type": kind, "code": None}}))

    def _send(self, status, text):
        data = text.encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        if status == 429 or status >= 500:
            self.send_header("retry-after", self.server.fake.retry_after)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
