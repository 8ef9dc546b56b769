"""`fetch catfr` against a server on loopback that answers as OpenNeuro's API does."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from episodica.runs import download

EDF = "sub-A/ses-0/ieeg/sub-A_ses-0_task-catFR1_acq-bipolar_ieeg.edf"
ONLY_MONOPOLAR = "sub-B/ses-0/ieeg/sub-B_ses-0_task-catFR1_acq-monopolar_ieeg.edf"
FILES = {
    "dataset_description.json": b"{}",
    "sub-A/ses-0/beh/sub-A_ses-0_task-catFR1_beh.tsv": b"onset\n0\n",
    EDF: bytes(range(256)) * 2000,
    EDF.replace("bipolar", "monopolar"): b"spare",
    ONLY_MONOPOLAR: b"b" * 1_000_000,
}


class OpenNeuro(BaseHTTPRequestHandler):
    def do_POST(self):
        assert "ds004809" in json.loads(self.rfile.read(int(self.headers["Content-Length"])))["query"]
        entries = [{"id": "0" * 40, "filename": "sub-A", "size": 0, "directory": True, "urls": []}]
        for name, content in self.server.files.items():
            key = f"SHA256E-s{len(content)}--{hashlib.sha256(content).hexdigest()}.edf"
            blob = hashlib.sha1(b"blob %d\0%s" % (len(content), content)).hexdigest()
            entry = {"id": key if name.endswith(".edf") else blob, "filename": name, "size": len(content)}
            entries.append(entry | {"directory": False, "urls": [f"{self.server.url}/{name}"]})
        self.answer(200, self.server.listing or json.dumps({"data": {"snapshot": {"files": entries}}}).encode())

    def do_GET(self):
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        self.server.requests.append((self.path[1:], start))
        fault = self.server.faults.pop(0) if self.path.endswith(".edf") and self.server.faults else ""
        if isinstance(fault, int):
            return self.answer(fault, b"<html>Sorry</html>")
        self.answer(206 if start else 200, FILES[self.path[1:]][start:], 140_000 if fault == "cut" else None)

    def answer(self, status, body, cut=None):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:cut])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(download, "RETRY_SECONDS", 0)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), OpenNeuro) as server:
        server.url, server.files = f"http://127.0.0.1:{server.server_port}", dict(FILES)
        server.requests, server.faults, server.listing = [], [], None
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def fetch(cli, server):
    return lambda *options: cli("fetch", "catfr", "--server", server.url, "--out", "bids", *options)


def test_size_comes_first(fetch, server):
    assert fetch().out.split()[:6] == ["A", "0.5", "MB", "B", "1.0", "MB"]
    assert "4 files, 1.5 MB" in fetch("--subjects", "all", "--dry-run").out
    assert fetch("--subjects", "C").status == 2
    assert not server.requests


def test_cut_connections_resume_and_nothing_is_fetched_twice(fetch, server, tmp_path):
    server.faults = ["cut", 503, "cut"]
    assert fetch("--subjects", "sub-A", "--no-signal").status == 0
    assert not (tmp_path / "bids" / EDF).exists()
    assert "1 fetched, 2 there already" in fetch("--subjects", "A").out
    assert (tmp_path / "bids" / EDF).read_bytes() == FILES[EDF]
    starts = [start for name, start in server.requests if name == EDF]
    assert starts[0] == 0 < starts[1] == starts[2] < starts[3]


@pytest.mark.parametrize("status", [200, 404])
def test_an_error_page_is_never_kept(fetch, server, tmp_path, status):
    server.faults = [status] * 9
    failed = fetch("--subjects", "A")
    assert failed.status == 1
    assert "cannot download" in failed.err
    assert not (tmp_path / "bids" / EDF).exists()


@pytest.mark.parametrize(
    "listing", [b"<html>Down</html>", b'{"errors": [{"message": "no"}]}', b'{"data": {"snapshot": null}}']
)
def test_a_bad_listing_is_explained(fetch, server, listing):
    server.listing = listing
    failed = fetch("--subjects", "A")
    assert failed.status == 1
    assert server.url in failed.err


def test_a_listed_name_cannot_leave_the_folder(fetch, server, tmp_path):
    server.files["../escaped"] = b"x"
    server.files["sub-A/../../escaped"] = b"x"
    assert fetch("--subjects", "A").status == 2
    assert not (tmp_path / "escaped").exists()
