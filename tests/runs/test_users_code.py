"""A task is reused only while all of the user's code that it runs is as it was."""

import importlib
import sys
import threading
from typing import Any

import pytest

from episodica import InputError
from episodica.runs import Run
from episodica.settings import Settings

HELPER = "GAIN = {gain}\ndef scale(x):\n    return {gain} * x\n"
FORMS = {
    "function": "def task(x):\n    return {gain} * x",
    "default": "def task(x, *, gain={gain}):\n    return gain * x",
    "method": "class A:\n    def go(self, x):\n        return {gain} * x\ntask = A().go",
    "class method": "class A:\n    @classmethod\n    def go(cls, x):\n        return {gain} * x\ntask = A.go",
    "callable": "class A:\n    def __call__(self, x):\n        return {gain} * x\ntask = A()",
    "inherited property": "class A:\n    gain = property(lambda _: {gain})\n"
    "class B(A):\n    __slots__ = ()\n    def __call__(self, x):\n        return self.gain * x\ntask = B()",
    "dataclass": "import dataclasses\n@dataclasses.dataclass\n"
    "class A:\n    n: int = 0\n    def __call__(self, x):\n        return {gain} * x\ntask = A()",
    "settings": "from episodica.settings import Settings\n"
    "class A(Settings):\n    gain: int = {gain}\ndef task(x):\n    return A().gain * x",
    "enum": "import enum\nclass A(enum.Enum):\n    GAIN = {gain}\ndef task(x):\n    return A.GAIN.value * x",
    "cached": "import functools\n@functools.cache\ndef task(x):\n    return {gain} * x",
    "partial": "import functools, lab_helper\ntask = functools.partial(lab_helper.scale)",
    "decorated": "import functools\ndef twice(f):\n    return functools.wraps(abs)(lambda x: f(x))\n"
    "task = twice(lambda x: {gain} * x)",
    "vectorised": "import numpy\nf = numpy.vectorize(lambda x: {gain} * x)\ndef task(x):\n    return int(f(x))",
    "compiled": "import numba\n@numba.njit\ndef task(x):\n    return {gain} * x",
    "recursive": "def task(x):\n    return {gain} + task(x - 1) if x else 0",
    "imported function": "from lab_helper import scale\ndef task(x):\n    return [scale(y) for y in [x]][0]",
    "imported constant": "from lab_helper import GAIN\ndef task(x):\n    return GAIN * x",
    "imported module": "import lab_helper\ndef task(x):\n    return lab_helper.scale(x)",
    "imported when called": "def task(x):\n    import json\n    from lab_helper import scale\n    return scale(x)",
    "table of functions": "import lab_helper\nRULES = dict(a=lab_helper.scale)\ndef task(x):\n    return RULES['a'](x)",
    "named file": "def task(x):\n    return int(open('gain.txt').read()) * x",
}


class WithRule(Settings):
    rule: Any = None


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """Return a function that saves the user's files and, unless told not to, loads them as a new process would."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    # Bytecode would hide an edit within the same second, here and in a worker.
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")

    def forget():
        for name in ("lab_helper", "lab_study"):
            sys.modules.pop(name, None)

    def save(source, gain, *, load=True, notebook=False):
        source = source.format(gain=gain)
        for name, text in {
            "lab_helper.py": HELPER.format(gain=gain),
            "lab_study.py": source,
            "gain.txt": str(gain),
        }.items():
            if not (tmp_path / name).exists() or (tmp_path / name).read_text() != text:
                (tmp_path / name).write_text(text)
        if load:
            forget()
            importlib.invalidate_caches()
        if notebook:
            exec(source, cells := {"__name__": "__main__"})
            return cells["task"]
        return importlib.import_module("lab_study").task

    yield save
    forget()


def result(task, *, argument=1, settings=WithRule(), **options):
    with Run("lab", settings, out="out", **options or {"scheduler": "inline"}) as run:
        return run.map(task, {"a": (argument,)})["a"], run.reused


@pytest.mark.parametrize("notebook", [False, True])
@pytest.mark.parametrize("form", FORMS)
def test_code_of_any_form_is_reused_until_it_is_edited(lab, form, notebook):
    assert [result(lab(FORMS[form], gain, notebook=notebook)) for gain in (2, 2, 3)] == [(2, 0), (2, 1), (3, 0)]


@pytest.mark.parametrize("form", ["function", "callable", "imported constant"])
def test_what_old_code_gave_does_not_pass_for_that_of_its_edited_file(lab, form):
    lab(FORMS[form], 2)
    assert result(lab(FORMS[form], 3, load=False)) == (2, 0)
    assert result(lab(FORMS[form], 3)) == (3, 0)


def test_what_a_worker_made_of_an_edited_helper_does_not_pass_for_that_of_the_old_one(lab):
    lab(FORMS["imported constant"], 2)
    assert result(lab(FORMS["imported constant"], 3, load=False), workers=1) == (3, 0)
    assert result(lab(FORMS["imported constant"], 2)) == (2, 0)


@pytest.mark.parametrize("form", ["callable", "dataclass"])
def test_code_in_an_argument_counts(lab, form):
    assert [result(lambda rule: rule(1), argument=lab(FORMS[form], gain))[0] for gain in (2, 3)] == [2, 3]


def test_code_in_the_settings_counts(lab):
    def with_rule(form, gain):
        settings = WithRule(rule=lab(FORMS[form], gain))
        return result(lambda given: given.rule(1), argument=settings, settings=settings)

    assert [with_rule("dataclass", gain) for gain in (2, 2, 3)] == [(2, 0), (2, 1), (3, 0)]
    with pytest.raises(InputError, match="other settings"):
        with_rule("cached", 3)


def test_work_is_redone_where_it_cannot_be_told_to_be_current(lab):
    lock = threading.Lock()
    dynamic = "import importlib\ndef task(x):\n    return importlib.import_module('lab_' + 'helper').scale(x)"
    for task in (lab(dynamic, 2), lambda x: 2 * x + lock.locked()):
        assert [result(task), result(task)] == [(2, 0), (2, 0)]
