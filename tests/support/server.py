"""A stand-in for a provider's server, on loopback. It is no model: its replies are made from the
schema and a hash of the prompt, so they differ when the prompt does and never otherwise.
"""

import hashlib
import json
import random
import re
import threading
import time
import uuid
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.providers import Plain, Reply

FAULTS = ("429", "500", "drop", "cut", "fenced")
# Each changes the body of a reply that was billed.
_DAMAGE = {
    "no usage": lambda body: {k: v for k, v in body.items() if not re.search("usage|count", k)},
    "no choices": lambda body: body | {"choices": [], "content": [], "candidates": []},
    "null message": lambda body: body | {"choices": [{"message": None}], "message": None},
    "fractional": lambda body: json.loads(re.sub(r'(okens": \d+)', r"\1.5", json.dumps(body))),
    "not json": lambda body: b"<html>Welcome to the hotel's network</html>",
}
EVERY_FAULT = (*FAULTS, *_DAMAGE, "503", "504", "hang", "filtered", "rambling", "prose", "wrong")


class StandIn:
    """`with StandIn() as server:`, then give `server.settings` to a run.

    `fault(body, attempt)` may return one of EVERY_FAULT, `think`, or a (status, message, headers)
    to answer with. `attempt` counts earlier requests with that prompt. `requests` are in OpenAI's
    form, and `sent` as they came. `bill` has every token that was made, delivered or not.

    A request with tools is answered by `agent(body)`: text, or a list of (tool, arguments).
    Any other is answered by `reply(body)`.
    """

    def __init__(
        self,
        latency=0.0,
        fault=None,
        count_tokens=lambda text: len(text) // 4,
        provider=None,
        port=0,
    ):
        self.latency, self.fault, self.count_tokens = latency, fault, count_tokens
        self.provider = provider = provider or Plain()
        self.sent, self.requests, self.headers, self.paths, self.answered = [], [], [], [], []
        self.billed, self.reply_headers, self.agent = [], {}, curious_agent
        self.reply = reply_to
        self.in_flight = self.most_in_flight = 0
        self.attempts = Counter()
        self.lock, self.closing = threading.Lock(), threading.Event()
        self._http = _Server(("127.0.0.1", port), _Handler)
        self._http.stand_in = self
        self.url = f"http://127.0.0.1:{self._http.server_port}{provider.path}"
        more = {"chat.backoff": 0.005, **provider.settings}
        self.settings = {"model": provider.model, "base_url": self.url, **more}
        self.flags = ["--model", provider.model, "--base-url", self.url]
        self.flags += [word for name in more for word in ("--set", f"{name}={more[name]}")]

    @property
    def prompt_tokens(self):
        return sum(reply.prompt for reply in self.billed)

    @property
    def completion_tokens(self):
        return sum(reply.output for reply in self.billed)

    @property
    def bill(self):
        return self.prompt_tokens + self.completion_tokens

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()

    def operations(self):
        return Counter(operation(body) for body in self.answered)

    def wait_for(self, answers):
        self.wait_until(lambda: len(self.answered) >= answers)

    def wait_until(self, condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, f"only {len(self.requests)} requests came"
            time.sleep(0.005)


def operation(body):
    return body.get("response_format", {}).get("json_schema", {}).get("name")


def question(body):
    """What was asked, without any repair or any wording that depends on the server."""
    return next(message["content"] for message in body["messages"] if message["role"] == "user")


def limit(body):
    return body.get("max_completion_tokens") or body.get("max_tokens") or 10**6


def random_faults(share, faults=FAULTS):
    def fault(body, attempt):
        draw = random.Random(f"{attempt} {question(body)}")
        return draw.choice(faults) if draw.random() < share else None

    return fault


def reply_to(body):
    schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
    if schema is None:
        quoted = re.search(r"JSON Schema:\n(.*)", body["messages"][0]["content"])
        schema = json.loads(quoted[1]) if quoted else {"type": "string"}
    asked = question(body)
    draw = random.Random(hashlib.sha256(f"{body.get('seed', 0)} {asked}".encode()).digest())
    words = re.findall(r"[a-z]{4,}", " ".join(re.findall(r'\["[^\]]*\]', asked))) or ["nothing"]
    return json.dumps(_fill(schema, "", draw, words, re.findall(r'"(N\d+)"', asked) or ["N1"]))


def _fill(schema, name, draw, *stock):
    words, neighbours = stock
    if "anyOf" in schema:
        return _fill(schema["anyOf"][0], name, draw, *stock)
    if "enum" in schema:
        return draw.choice(schema["enum"])
    match schema["type"]:
        case "object":
            return {
                key: _fill(each, key, draw, *stock) for key, each in schema["properties"].items()
            }
        case "array":
            size = max(schema.get("minItems", 0), min(4, schema.get("maxItems", 4)))
            if len(options := schema["items"].get("enum", ())) >= size:
                return draw.sample(options, size)
            return [_fill(schema["items"], name, draw, *stock) for _ in range(size)]
        case "number":
            return round(draw.uniform(schema.get("minimum", 0), schema.get("maximum", 1)), 2)
        case "integer":
            return draw.randint(schema.get("minimum", 0), schema.get("maximum", 5))
        case "boolean":
            return draw.random() < 0.5
    if name in ("neighbour", "supporters"):
        return draw.choice(neighbours)
    return " ".join(draw.choices(words, k=8 if re.search("note|reason|summary|rule", name) else 1))


def steps_taken(body):
    """How often the model has spoken in this conversation."""
    replies = [each for each in body["messages"] if each["role"] in ("assistant", "model")]
    return len(replies) or sum('"function_call_output"' in m["content"] for m in body["messages"])


def curious_agent(body):
    """Uses every tool of the snapshot. Its choice depends on all that they told it."""
    said = " ".join(message["content"] for message in body["messages"])
    labels = re.findall(r"\bC\d+", question(body)) or re.findall(r"\bI\d+", said)[::-1]
    if steps_taken(body) == 0:
        return [("read_history", {"count": 3}), ("read_memory", {})]
    if steps_taken(body) == 1:
        asked = {"item": labels[0], "question": "Are you funny?"}
        found = ("search_catalogue", {"query": "comedy"})
        return [("ask_item", asked), ("read_item", {"item": labels[1]}), found]
    labels = sorted(set(labels[:10]))
    return [("Choice", {"labels": random.Random(said).sample(labels, len(labels))})]


def _make(server, sent, body, prompt, fault):
    provider = server.provider
    room = min(limit(body), (provider.context or 10**9) - prompt)
    thinking = min(room, provider.thinking(sent))
    good = server.agent(body) if body.get("tools") else server.reply(body)
    if isinstance(good, list):
        calls = tuple((f"call_{uuid.uuid4().hex}", *each) for each in good)
        return Reply("", "stop", prompt, len(json.dumps(good)) // 4, thinking, calls)
    text = {
        "cut": good[: len(good) // 2],
        "fenced": f"Here you are:\n```json\n{good}\n```",
        "think": f'<think>Perhaps {{"a": 1}} would do.</think>\n{good}',
        "prose": "I think that the user would enjoy all of these.",
        "wrong": '{"answer": 42}',
    }.get(fault, good)
    text = "and " * (room + 1) if fault == "rambling" else text
    fitting = text[: 4 * (room - thinking)]
    finish = "length" if fault == "cut" or fitting != text else "stop"
    reply = Reply(fitting, finish, prompt, len(fitting) // 4, thinking)
    return reply._replace(text="", finish="content_filter") if fault == "filtered" else reply


class _Server(ThreadingHTTPServer):
    request_queue_size = 512

    def handle_error(self, request, client_address):
        """Clients that tests kill leave broken pipes behind."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        server, provider = self.server.stand_in, self.server.stand_in.provider
        sent = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = provider.read(sent)
        with server.lock:
            server.sent.append(sent)
            server.requests.append(body)
            server.headers.append(self.headers)
            server.paths.append(self.path)
            attempt = server.attempts[question(body)]
            server.attempts[question(body)] += 1
        said = "".join(message["content"] for message in body["messages"])
        prompt = server.count_tokens(json.dumps(sent) if body.get("tools") else said)
        if refusal := provider.refusal(sent, prompt, limit(body)):
            self._send(400, refusal)
            return
        with server.lock:
            server.in_flight += 1
            server.most_in_flight = max(server.most_in_flight, server.in_flight)
        fault = server.fault(body, attempt) if server.fault else None
        if fault in ("429", "500", "503"):
            fault = int(fault), "try later", {"Retry-After": "0"}
        if not isinstance(fault, tuple):
            server.billed.append(reply := _make(server, sent, body, prompt, fault))
        server.closing.wait(60 if fault == "hang" else server.latency)
        with server.lock:
            server.in_flight -= 1
        if isinstance(fault, tuple):
            self._send(*provider.error(*fault[:2]), *fault[2:])
        elif fault in ("drop", "hang"):
            self.close_connection = True
        elif fault == "504":
            self._send(*provider.error(504, "The upstream server took too long"))
        else:
            server.answered.append(body)
            self._send(200, _DAMAGE.get(fault, dict)(provider.write(reply)), server.reply_headers)

    def _send(self, status, content, headers=None):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self.send_response(status)
        sizes = {"Content-Type": "application/json", "Content-Length": len(data)}
        for name, value in {**sizes, **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
