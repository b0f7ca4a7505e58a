"""A stand-in for an OpenAI-compatible server, on loopback. It is no model: its replies are made
from the schema and a hash of the prompt, so they differ when the prompt does and never otherwise.
"""

import hashlib
import json
import random
import re
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FAULTS = ("429", "500", "drop", "cut", "fenced")


class StandIn:
    """`with StandIn() as server:`, then give `server.settings` to a run.

    `fault(body, attempt)` may return one of FAULTS, `think`, `prose`, `wrong`, `hang`, or a
    (status, message, headers) to answer with. `attempt` counts earlier requests with that prompt.
    """

    def __init__(self, latency=0.0, fault=None, count_tokens=lambda text: len(text) // 4):
        self.latency, self.fault, self.count_tokens = latency, fault, count_tokens
        self.requests, self.headers, self.paths, self.answered = [], [], [], []
        self.prompt_tokens = self.completion_tokens = self.in_flight = self.most_in_flight = 0
        self.attempts = Counter()
        self.lock, self.closing = threading.Lock(), threading.Event()
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.stand_in = self
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"
        self.settings = {"model": "stand-in", "base_url": self.url, "chat.backoff": 0.005}
        self.flags = ["--model", "stand-in", "--base-url", self.url, "--set", "chat.backoff=0.005"]

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()

    def operations(self):
        return Counter(operation(body) for body in self.answered)

    def wait_for(self, answers, seconds=120):
        deadline = time.monotonic() + seconds
        while len(self.answered) < answers:
            assert time.monotonic() < deadline, f"only {len(self.answered)} requests came"
            time.sleep(0.002)


def operation(body):
    return body.get("response_format", {}).get("json_schema", {}).get("name")


def question(body):
    """What was asked, without any repair or any wording that depends on the server."""
    return next(message["content"] for message in body["messages"] if message["role"] == "user")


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


class _Server(ThreadingHTTPServer):
    request_queue_size = 512

    def handle_error(self, request, client_address):
        """Clients that tests kill leave broken pipes behind."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        server = self.server.stand_in
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.requests.append(body)
            server.headers.append(self.headers)
            server.paths.append(self.path)
            attempt = server.attempts[question(body)]
            server.attempts[question(body)] += 1
            server.in_flight += 1
            server.most_in_flight = max(server.most_in_flight, server.in_flight)
        fault = server.fault(body, attempt) if server.fault else None
        server.closing.wait(60 if fault == "hang" else server.latency)
        with server.lock:
            server.in_flight -= 1
        if fault in ("drop", "hang"):
            self.close_connection = True
        elif fault in ("429", "500"):
            self._send(int(fault), {"error": {"message": "try later"}}, {"Retry-After": "0"})
        elif isinstance(fault, tuple):
            self._send(fault[0], {"error": {"message": fault[1]}}, *fault[2:])
        else:
            self._answer(server, body, fault)

    def _answer(self, server, body, fault):
        good = reply_to(body)
        text = {
            "cut": good[: len(good) // 2],
            "fenced": f"Here you are:\n```json\n{good}\n```",
            "think": f'<think>Perhaps {{"a": 1}} would do.</think>\n{good}',
            "prose": "I think that the user would enjoy all of these.",
            "wrong": '{"answer": 42}',
        }.get(fault, good)
        prompt = server.count_tokens("".join(message["content"] for message in body["messages"]))
        usage = {"prompt_tokens": prompt, "completion_tokens": len(text) // 4}
        with server.lock:
            server.answered.append(body)
            server.prompt_tokens += prompt
            server.completion_tokens += usage["completion_tokens"]
        choice = {
            "index": 0,
            "message": {"role": "assistant", "content": text},
            "finish_reason": "length" if fault == "cut" else "stop",
        }
        about = {"id": "1", "object": "chat.completion", "created": 0, "model": body.get("model")}
        usage["total_tokens"] = sum(usage.values())
        self._send(200, {**about, "choices": [choice], "usage": usage})

    def _send(self, status, content, headers=None):
        data = json.dumps(content).encode()
        self.send_response(status)
        sizes = {"Content-Type": "application/json", "Content-Length": len(data)}
        for name, value in {**sizes, **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass
