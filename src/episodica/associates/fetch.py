"""The raw files of Chen et al. (2025), from the authors' repository, under codes in place of personal ids."""

import json
import re
from pathlib import Path
from urllib.parse import quote

from episodica.errors import RunError
from episodica.runs.download import Download, Downloaded, download, read_url

API = "https://api.github.com"
REPOSITORY = "CogComNeuroSci/Haopeng_Public"
COMMIT = "c4597fc5ac7dfcd0e31872c0e62bf30ed6836e33"
_SECOND = "testing-effect2-Experiment2/E2-2-data-analysis/analysis1-preprocess"
FOLDERS = {
    1: {"exp1": "testing-effect1-Experiment1/Experiment1-2-data/raw-data"},
    2: {"exp2/day1": f"{_SECOND}/data1-first-day", "exp2/day2": f"{_SECOND}/data2-second-day"},
    3: {"exp3": "testing-effect3-Experiment3/data_analysis/raw_data"},
}
"""By experiment: our folder, and theirs under testing_RPE."""
_NAME = re.compile(r"(Data_(?:part\d_)?participant_)(.+)\.csv")
_PILOT = "Data_pilot.csv"


def fetch_testing_effect(out: Path | str, *, api: str = API) -> Downloaded:
    """Download the three experiments into `out`. The personal ids are written nowhere.

    A code's number is the id's rank in byte order within its experiment, both days pooled, as in e2s045.
    """
    wanted = []
    for experiment, folders in FOLDERS.items():
        files = [(ours, *entry) for ours, theirs in folders.items() for entry in _listing(api, theirs)]
        ids = sorted({match[2] for _, name, *_ in files if (match := _NAME.fullmatch(name))}, key=str.encode)
        for folder, name, url, blob, size in files:
            if match := _NAME.fullmatch(name):
                name = f"{match[1]}e{experiment}s{ids.index(match[2]) + 1:03d}.csv"
            elif name != _PILOT:
                continue
            wanted.append(Download(url, f"{folder}/{name}", f"git:{blob}", size))
    return download(wanted, out)


def _listing(api: str, folder: str) -> list[tuple[str, str, str, int]]:
    """Return the name, address, git checksum and size of each file in one of the authors' folders."""
    url = f"{api.rstrip('/')}/repos/{REPOSITORY}/contents/testing_RPE/{quote(folder)}?ref={COMMIT}"
    reply = read_url(url)
    try:
        entries = [entry for entry in json.loads(reply) if entry["type"] == "file"]
        files = [(str(one["name"]), str(one["download_url"]), str(one["sha"]), int(one["size"])) for one in entries]
    except (ValueError, TypeError, KeyError):
        raise RunError(f"{url} did not answer with a list of files. Try again later.") from None
    if not any(_NAME.fullmatch(name) for name, *_ in files):
        raise RunError(f"{url} lists no participant's file.")
    return files
