import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from episodica import InputError, RunError
from episodica.runs.download import Download, download, read_url

DATA = bytes(range(256)) * 1024
DIGEST = "sha256:" + hashlib.sha256(DATA).hexdigest()


@pytest.fixture
def server(monkeypatch):
    """A server on loopback. /cut drops each connection after half of the file, and /plain ignores ranges."""
    starts = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            start = 0 if self.path == "/plain" else int(self.headers.get("Range", "bytes=0-")[6:-1])
            starts.append(start)
            self.send_response(404 if self.path == "/absent" else 206 if start else 200)
            self.send_header("Content-Length", str(len(DATA) - start))
            self.end_headers()
            self.wfile.write(DATA[start : start + len(DATA) // 2] if self.path == "/cut" else DATA[start:])

        def log_message(self, *_):
            pass

    monkeypatch.setattr("episodica.runs.download.RETRY_SECONDS", 0)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{http.server_port}", starts
        http.shutdown()


def test_a_finished_file_is_not_fetched_again(server, tmp_path):
    url, starts = server
    files = [Download(url, "a/b.bin", DIGEST, len(DATA))]
    assert [download(files, tmp_path).fetched for _ in range(2)] == [1, 0]
    assert (tmp_path / "a/b.bin").read_bytes() == DATA and starts == [0]
    assert read_url(url) == DATA


@pytest.mark.parametrize(("second", "resumed_at"), [("/cut", len(DATA) // 2), ("/plain", 0)])
def test_a_broken_download_goes_on(server, tmp_path, monkeypatch, second, resumed_at):
    url, starts = server
    monkeypatch.setattr("episodica.runs.download.ATTEMPTS", 1)
    with pytest.raises(RunError, match="connection failed"):
        download([Download(f"{url}/cut", "b.bin", DIGEST)], tmp_path)
    assert not (tmp_path / "b.bin").exists()
    assert download([Download(url + second, "b.bin", DIGEST)], tmp_path).paths[0].read_bytes() == DATA
    assert starts == [0, resumed_at]


@pytest.mark.parametrize(
    ("path", "expected", "message"),
    [("/", {"checksum": "md5:00"}, "does not match"), ("/", {"size": 5}, "does not match"), ("/absent", {}, "404")],
)
def test_a_wrong_file_is_never_kept(server, tmp_path, path, expected, message):
    with pytest.raises(RunError, match=message):
        download([Download(server[0] + path, "b.bin", **expected)], tmp_path)
    assert not (tmp_path / "b.bin").exists()


def test_a_git_blob_id_is_a_checksum(tmp_path):
    (tmp_path / "a").write_bytes(b"test content\n")  # the example in Pro Git, section 10.2
    assert download([Download("", "a", "git:d670460b4b4aece5915caf5c68d12f560a9fe3e4")], tmp_path).reused == 1


def test_a_users_file_and_other_folders_are_left_alone(server, tmp_path):
    url, starts = server
    (tmp_path / "b.bin").write_text("mine")
    with pytest.raises(InputError, match="left alone"):
        download([Download(url, "b.bin", DIGEST)], tmp_path)
    with pytest.raises(InputError, match="inside"):
        download([Download(url, "fine.bin"), Download(url, "../b.bin")], tmp_path / "out")
    assert (tmp_path / "b.bin").read_text() == "mine" and not starts


def test_pooch_still_lacks_what_our_downloader_is_kept_for(server, tmp_path):
    pooch = pytest.importorskip("pooch")
    url, starts = server
    with pytest.raises(OSError, match="IncompleteRead"):
        pooch.retrieve(f"{url}/cut", DIGEST, "b.bin", tmp_path)
    (tmp_path / "b.bin").write_text("mine")
    pooch.retrieve(url, DIGEST, "b.bin", tmp_path)
    assert starts == [0, 0] and (tmp_path / "b.bin").read_bytes() == DATA
    with pytest.raises(ValueError, match="not available"):
        pooch.file_hash(tmp_path / "b.bin", "git")
