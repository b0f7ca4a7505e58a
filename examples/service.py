"""Tests a recommender that runs behind HTTP. This one is started here, on loopback.

python examples/service.py demo

HARP awaits an async function, `--concurrency` calls at once. A call that fails is a recorded miss.
"""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import aiohttp

from harp.experiments import known_interactions, run


def serve(known):
    """Stands for your service. It scores items by popularity, and fails one user in ten."""
    popularity = known["item"].value_counts().to_dict()
    unlucky = set(sorted(known["user"].unique())[::10])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            body = json.dumps([popularity.get(item, 0) for item in asked["items"]]).encode()
            self.send_response(503 if asked["user"] in unlucky else 200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    ThreadingHTTPServer.request_queue_size = 64
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/score"


def client_of(url):
    async def service(user, items):
        async with aiohttp.request("POST", url, json={"user": user, "items": items}) as reply:
            reply.raise_for_status()
            return await reply.json()

    return service


if __name__ == "__main__":
    data = sys.argv[1]
    url = serve(known_interactions(data))
    summary = run(data, recommender=client_of(url)).summary
    print(f"Hit@1 is {summary.metrics['hit@1']:.3f}. {summary.failed} of {summary.cases} failed:")
    for cause, count in summary.causes.items():
        print(f"  {count} × {cause}")
