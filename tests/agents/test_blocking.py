"""Nothing goes to LangSmith unless a setting of HARP asks."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from langsmith import run_trees, utils

from harp.experiments import recommend, run


def test_langsmith_gets_turns_only_when_asked(movies, server, monkeypatch):
    uploads = []

    class LangSmith(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", "2")
            self.end_headers()
            self.wfile.write(b"{}")

        def do_POST(self):
            uploads.append(self.rfile.read(int(self.headers.get("Content-Length", 0))))
            self.do_GET()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), LangSmith) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("LANGSMITH_TRACING", "true")
        monkeypatch.setenv("LANGSMITH_API_KEY", "made-up")
        monkeypatch.setenv("LANGSMITH_ENDPOINT", f"http://127.0.0.1:{http.server_port}")
        monkeypatch.setattr(run_trees, "_CLIENT", None)
        utils.get_env_var.cache_clear()
        try:
            recommend(run(movies, users=["u1"]), "u1")
            run(movies, server.settings, users=1)
            run_trees.get_cached_client().flush()
            assert uploads == []
            run(movies, {"chat.langsmith": True}, users=1)
            run_trees.get_cached_client().flush()
            assert uploads
        finally:
            utils.get_env_var.cache_clear()
            http.shutdown()
