"""What all tests share."""

import gc
import json
import os
import re
import shutil
import subprocess
import threading
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import unquote

import pytest
from hypothesis import HealthCheck, settings

from episodica import cli as command_line

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=50, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# Saving a source file while the tests run must not make their stored tasks stale.
os.environ.setdefault("EPISODICA_CODE_VERSION", "tests")
# The tests already fill the cores, so BLAS threads would only spin. This must come before NumPy's import.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Each of the many processes that tests start would otherwise compile the package's source again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# Numba's compiler makes millions of objects, and Python's default has the collector walk them over and over.
gc.set_threshold(100_000, 20, 50)


@pytest.fixture(scope="session")
def shared():
    """Return a function that gives a path under ../shared, or skips the test if that is absent."""

    def find(name):
        path = Path(__file__).resolve().parents[2] / "shared" / name
        if not path.exists():
            pytest.skip(f"../shared/{name} is not beside the checkout")
        return path

    return find


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Return a function that runs a command line in this process and in tmp_path, giving its status, out and err."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = command_line.run([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        return SimpleNamespace(status=status, out=printed.out, err=printed.err)

    return run


@pytest.fixture
def browse(tmp_path):
    """Return a function that opens a page in Chromium, and gives the JSON that it logs, URI-encoded, after "SEEN"."""
    browser = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not browser:
        pytest.skip("Chromium is not installed")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    flags += " --disable-component-update --enable-logging=stderr"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    offline = "--host-resolver-rules=MAP * ~NOTFOUND"

    def run(address):
        command = [browser, *flags.split(), offline, f"--user-data-dir={tmp_path / 'profile'}", address]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            deadline = threading.Timer(90, process.kill)
            deadline.start()
            first_logged = next((line for line in process.stderr if "CONSOLE" in line), "nothing was logged")
            deadline.cancel()
            process.terminate()
        assert "SEEN" in first_logged, first_logged
        return json.loads(unquote(re.search(r'SEEN([^"]*)', first_logged)[1]))

    return run


def faults_of_wording(page, record):
    """Yield what a reader would trip over. A name from the settings is the user's own, or one that they must type."""
    blocks = [block.get(part, "") for block in page._blocks if block["kind"] != "note" for part in ("text", "caption")]
    prose = re.sub(r"\S*\.(csv|tsv|toml|json|npz)\b|\S+ ~ .*", "", "\n".join([page.finding, page.methods, *blocks]))
    own = json.dumps([record["settings"], list(page.terms)])
    yield from (code for code in re.findall(r"\b[a-z]\w*_\w+_\w+|\d-\d+\+\d\w*|\{'\w+", prose) if code not in own)
    yield from re.findall(r"\bnan\b|[+−]0\.0+ \(95% interval [+−]?0\.0+ to [+−]?0\.0+\)", prose)
    yield from re.findall(r"(?:listed|described|given|shown|see|as) (?:above|below)\b(?! \d)", page.methods)
    complete = r"[^()]+, [A-Z]\..*\(\d{4}\)\. .{20,}\. .*(doi:10\.|https://|\d+–\d+)"
    yield from (cited for cited in page.citations if "et al." in cited or not re.match(complete, cited))
    for author in re.findall(r"([A-Z][a-z]+) et al\.,? \(?\d{4}", page.methods):
        if author not in own and not any(cited.startswith(author) for cited in page.citations):
            yield f"{author} is not among the references"


@pytest.fixture(scope="session", autouse=True)
def wording_faults():
    """Check each page that a test has a study build, and collect its faults."""
    from episodica.report.page import Page

    faults, files = [], Page.files

    def checked(page, record=None):
        if record and record["study"] != "toy":
            faults.extend(f"{page.title}: {fault}" for fault in faults_of_wording(page, record))
        return files(page, record)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Page, "files", checked)
        yield faults


@pytest.fixture(autouse=True)
def every_page_is_readable(wording_faults):
    yield
    found, wording_faults[:] = wording_faults[:], []
    assert not found


@pytest.fixture
def undrawn(monkeypatch):
    """Skip decode's pages, which take most of the time of a small run."""
    from episodica.report.page import Page

    monkeypatch.setattr("episodica.studies.decode.results.decode_page", lambda *_: Page("", ""))
    monkeypatch.setattr("episodica.studies.decode.results.write_quality_page", lambda *_: None)
    return monkeypatch


@pytest.fixture
def unillustrated(monkeypatch):
    """Build each figure, but do not lay it out. That is most of a report's time."""
    monkeypatch.setattr("episodica.report.page._as_svg", lambda _: "")


@pytest.fixture
def no_mixed_models(monkeypatch):
    """Leave out the mixed models of a test that reads none. With few people, they take most of a fit's time."""

    def refuse(*_, **__):
        from episodica.stats.engines import ModelNotFitted

        raise ModelNotFitted("the test left it out")

    monkeypatch.setattr("episodica.stats.mixed.solve", refuse)
