"""`fetch testing-effect` against a stand-in for GitHub on loopback."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from episodica.associates.fetch import COMMIT, FOLDERS, REPOSITORY
from episodica.runs import download

THEIRS = {
    "exp1": [
        "Data_participant_b9.csv",
        "Data_participant_RANDNR_7.csv",
        "Data_participant_10.csv",
        "Data_pilot.csv",
        "a.R",
    ],
    "exp2/day1": ["Data_part1_participant_zed.csv"],
    "exp2/day2": ["Data_part2_participant_amy.csv", "Data_part2_participant_zed.csv"],
    "exp3": ["Data_participant_zed.csv"],
}


@pytest.fixture
def github(monkeypatch):
    monkeypatch.setattr(download, "RETRY_SECONDS", 0)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    pages = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path in pages else 404)
            self.end_headers()
            self.wfile.write(pages.get(self.path, b""))

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        for ours, theirs in (pair for folders in FOLDERS.values() for pair in folders.items()):
            listing = []
            for place, name in enumerate(THEIRS[ours]):
                content = pages[f"/raw/{ours}/{name}"] = f"{ours} {place}".encode()
                blob = hashlib.sha1(b"blob %d\0%s" % (len(content), content)).hexdigest()
                url = f"{address}/raw/{ours}/{name}"
                listing.append({"type": "file", "name": name, "sha": blob, "size": len(content), "download_url": url})
            pages[f"/repos/{REPOSITORY}/contents/testing_RPE/{theirs}?ref={COMMIT}"] = json.dumps(listing).encode()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield address, pages
        server.shutdown()


def test_files_arrive_under_codes_and_are_not_fetched_twice(cli, github, tmp_path):
    command = ("fetch", "testing-effect", "--out", "data", "--server", github[0])
    assert "8 fetched" in cli(*command).out
    found = {path.relative_to(tmp_path / "data").as_posix(): path.read_text() for path in tmp_path.rglob("*.csv")}
    assert found == {
        "exp1/Data_participant_e1s001.csv": "exp1 2",
        "exp1/Data_participant_e1s002.csv": "exp1 1",
        "exp1/Data_participant_e1s003.csv": "exp1 0",
        "exp1/Data_pilot.csv": "exp1 3",
        "exp2/day1/Data_part1_participant_e2s002.csv": "exp2/day1 0",
        "exp2/day2/Data_part2_participant_e2s001.csv": "exp2/day2 0",
        "exp2/day2/Data_part2_participant_e2s002.csv": "exp2/day2 1",
        "exp3/Data_participant_e3s001.csv": "exp3 0",
    }
    kept = b"".join(path.name.encode() + path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"zed" not in kept
    assert "0 fetched, 8 there already" in cli(*command).out


def test_a_changed_file_is_not_kept(cli, github, tmp_path):
    address, pages = github
    pages["/raw/exp3/Data_participant_zed.csv"] = b"exp3 9"
    done = cli("fetch", "testing-effect", "--out", "data", "--server", address)
    assert (done.status, "checksum" in done.err) == (1, True)
    assert not list(tmp_path.rglob("*e3s001*"))


def test_a_reply_that_is_no_listing_is_explained(cli, github):
    address, pages = github
    pages.update(dict.fromkeys(pages, b"<html>Sign in to the network</html>"))
    assert "did not answer with a list" in cli("fetch", "testing-effect", "--server", address).err
