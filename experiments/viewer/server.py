"""The web app. It reads one store, and serves its own pages and nothing else."""

import logging
import socket
import zlib
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from flask import Flask, Response, request
from werkzeug.exceptions import HTTPException
from werkzeug.serving import BaseWSGIServer, make_server

from harp.experiments.viewer import pages
from harp.experiments.viewer.rendering import asset, render, stylesheet
from harp.protocols import HarpError, InputError
from harp.store import Store

LOOPBACK = ("localhost", "127.0.0.1", "::1")
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; "
        "img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


def make_app(store: str | Path, hosts: Iterable[str] = ()) -> Flask:
    """It answers only to loopback's names and `hosts`, so no other site can pose as it."""
    path, allowed = Path(store).expanduser(), {host.lower() for host in (*LOOPBACK, *hosts)}
    app = Flask(__name__, static_folder=None, template_folder=None)

    def answer(view: Callable[[Store, pages.Arguments], str]) -> str:
        seen = version()  # before the page, so that a change in between is noticed
        if view is pages.runs and not seen:
            page = render("runs.html", runs=[], groups=[], store=path.name)
        else:
            with Store(path, read_only=True) as opened:
                page = view(opened, request.args)
        return page.replace("<body>", f'<body data-version="{seen}">', 1)

    def version() -> str:
        """It changes when any run that the page is about does."""
        named = {request.args[name] for name in ("run", "a", "b") if name in request.args}
        with Store.if_any(path) as opened:
            if opened is None:
                return ""
            named |= {
                run for each in opened.groups.all() if each.name in named for run in each.runs
            }
            runs = [each for each in opened.runs.all() if not named or each.name in named]
        states = [(r.id, r.status, r.phases_done, r.seconds, bool(r.summary)) for r in runs]
        return f"{zlib.crc32(repr(states).encode()):x}"

    for name, view in pages.VIEWS.items():
        app.add_url_rule(f"/{name}", view.__name__, partial(answer, view))
    app.add_url_rule("/version", "version", lambda: Response(version(), mimetype="text/plain"))
    app.add_url_rule("/style.css", "style", lambda: Response(stylesheet(), mimetype="text/css"))
    app.add_url_rule(
        "/viewer.js", "script", lambda: Response(asset("viewer.js"), mimetype="text/javascript")
    )

    @app.before_request
    def check_host() -> Response | None:
        if _host_name(request.headers.get("Host", "")) in allowed:
            return None
        remedy = "HARP does not answer to this host name. To allow it: harp view --allow-host NAME"
        return Response(remedy, 403, mimetype="text/plain")

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response

    @app.errorhandler(HarpError)
    def explain(error: HarpError) -> tuple[str, int]:
        run = request.args.get("run") if request.endpoint != "run" else None
        return render("problem.html", title="Nothing to show", cause=str(error), run=run), 404

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> tuple[str, int]:
        causes = {
            404: "There is no page at this address.",
            405: "The viewer only reads.",
            500: "This page could not be drawn. The terminal that runs the viewer has the cause.",
        }
        cause = causes.get(error.code or 500, error.description)
        return render("problem.html", title=error.name, cause=cause, run=None), error.code or 500

    return app


def listen(
    store: str | Path, host: str = "127.0.0.1", port: int = 0, hosts: Iterable[str] = ()
) -> BaseWSGIServer:
    """A server that is bound, and ready for `serve_forever`. Port 0 takes a free one."""
    logging.getLogger("werkzeug").setLevel(logging.WARNING)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        # Bound here, because Werkzeug would end the process over a port that is taken.
        with socket.create_server((host, port), family=family) as bound:
            app = make_app(store, [host, *hosts])
            return make_server(host, bound.getsockname()[1], app, threaded=True, fd=bound.fileno())
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0]
        raise InputError(
            f"Cannot listen on {host}, port {port}: {cause}. Choose another --port or --host."
        ) from None


def _host_name(header: str) -> str:
    name, colon, port = header.lower().rpartition(":")
    return (name if colon and port.isdecimal() else header.lower()).strip("[]")
