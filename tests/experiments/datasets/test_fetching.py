"""Downloads, from a server on this machine that stands in for the publisher."""

import hashlib
import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from harp.experiments.datasets.known import KNOWN, Download
from harp.protocols import InputError
from tests.experiments.datasets.samples import load, rows, write


def archive():
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as files:
        files.writestr("ml-1m/ratings.dat", "1::7::4::881250949\n")
    return packed.getvalue()


ARCHIVE = archive()


class Publisher(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.send_response(200)
        self.send_header("Content-Length", str(len(ARCHIVE)))
        self.end_headers()
        self.wfile.write(self.server.body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path_factory):
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))  # a folder named ml-1m would win
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Publisher) as server:
        server.asked, server.body = [], ARCHIVE
        server.url = f"http://127.0.0.1:{server.server_port}"
        download = Download(f"{server.url}/ml-1m.zip", hashlib.md5(ARCHIVE).hexdigest())
        monkeypatch.setitem(KNOWN, "ml-1m", KNOWN["ml-1m"]._replace(downloads=(download,)))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_a_dataset_is_downloaded_once_with_its_licence_shown(server, tmp_path, capsys):
    for _ in range(2):
        dataset = load("ml-1m", cache=str(tmp_path))
        assert rows(dataset, "user", "item") == [("1", "7")]
    assert server.asked == ["/ml-1m.zip"]
    printed = capsys.readouterr()
    assert "GroupLens" in printed.err and "GroupLens" in dataset.about.licence
    assert printed.out == ""


def test_a_mirror_stands_in_for_the_publisher(server, tmp_path):
    load("ml-1m", cache=str(tmp_path), mirror=f"{server.url}/copies/")
    assert server.asked == ["/copies/ml-1m.zip"]


@pytest.mark.parametrize(
    ("body", "message"),
    [(ARCHIVE[::-1], "does not match"), (ARCHIVE[:50], "Connection broken")],
    ids=["wrong", "short"],
)
def test_a_bad_download_is_not_kept(server, tmp_path, body, message):
    server.body = body
    with pytest.raises(InputError, match=message):
        load("ml-1m", cache=str(tmp_path))
    assert not list(tmp_path.rglob("*ml-1m.zip*"))


def test_offline_the_message_says_what_to_put_where(server, tmp_path):
    server.shutdown()
    server.server_close()
    with pytest.raises(InputError) as refusal:
        load("ml-1m", cache=str(tmp_path))
    assert f"{server.url}/ml-1m.zip" in str(refusal.value)
    assert str(tmp_path / "ml-1m") in str(refusal.value)
    write(tmp_path, {"ml-1m/ml-1m.zip": ARCHIVE[:-1]})
    with pytest.raises(InputError, match="checksum"):
        load("ml-1m", cache=str(tmp_path))
    write(tmp_path, {"ml-1m/ml-1m.zip": ARCHIVE})
    assert load("ml-1m", cache=str(tmp_path)).about.name == "ml-1m"


def test_a_benchmark_behind_a_page_says_where_to_get_it(tmp_path):
    with pytest.raises(InputError, match=r"iAgent.*readsAll_recagent\.pkl"):
        load("instructrec-goodreads", cache=str(tmp_path))
