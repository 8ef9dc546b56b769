"""Each example on the page of recall layouts gives what its comment says."""

import re
import shlex
from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy.io import savemat

pytestmark = pytest.mark.usefixtures("unillustrated")
PAGE = (Path(__file__).parents[2] / "docs/recall-layouts.md").read_text("utf-8")
FILES = dict(re.findall(r"^`(\S+)`\n\n```text\n(.*?)```", PAGE, re.DOTALL | re.MULTILINE))
COMMANDS = re.findall(r"^episodica (.*?)  # (.*)", PAGE, re.MULTILINE)


def test_every_command_and_file_of_the_page_is_tried():
    assert len(COMMANDS) == PAGE.count("\nepisodica ") > 14
    assert len(FILES) == PAGE.count("```text")


@pytest.mark.parametrize(("command", "expected"), COMMANDS, ids=[" ".join(own.split()[:2]) for own, _ in COMMANDS])
def test_the_example(cli, tmp_path, command, expected):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, "utf-8")
    fields = {
        name: np.array([row.split() for row in rows.split(";")], float)
        for name, rows in re.findall(r"data\.(\w+) = \[(.*)\];", PAGE)
    }
    savemat(tmp_path / "data.mat", {"data": fields})
    with h5py.File(tmp_path / "data.h5", "w") as file:
        file.update({f"data/{name}": array for name, array in fields.items()})
    done = cli(*shlex.split(command))
    assert done.status == (2 if command.startswith("check") else 0), done.err
    assert expected in " ".join((done.out + done.err).split())
