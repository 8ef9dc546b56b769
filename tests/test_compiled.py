import os
import re
import runpy
import subprocess
import sys

CALLER = """
import runpy
from episodica.compiled import compiled
GAIN = runpy.run_path({0!r})["GAIN"]
@compiled(uses=[{0!r}])
def scaled(x):
    return GAIN * x
"""


def test_cached_code_is_renewed_when_a_file_that_it_uses_changes(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path / "cache"))
    used, caller = tmp_path / "used.py", tmp_path / "caller.py"
    caller.write_text(CALLER.format(str(used)))
    for gain in (2, 3):
        used.write_text(f"GAIN = {gain}")
        assert runpy.run_path(str(caller), run_name="__main__")["scaled"](1) == gain
    assert len(list(tmp_path.rglob("*.nbi"))) == 2


RACER = """
import pathlib, sys, time
from numba.core import event
from episodica.compiled import compiled

@compiled()
def double(x):
    return 2 * x

class Slow(event.Listener):
    def on_start(self, _):
        print("compiling")
        time.sleep(1)
    def on_end(self, _):
        pass

event.register("numba:compile", Slow())
double.targetctx.refresh()
here = pathlib.Path(__file__).parent
(here / f"ready-{sys.argv[1]}").touch()
while len(list(here.glob("ready-*"))) < 3:
    time.sleep(0.01)
assert double(2) == 4
"""


def test_each_kind_of_processor_compiles_once_into_files_of_its_own(tmp_path):
    (tmp_path / "racer.py").write_text(RACER)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    racers = [
        subprocess.Popen([sys.executable, tmp_path / "racer.py", name], env=environment | own, stdout=subprocess.PIPE)
        for name, own in {"a": {}, "b": {}, "c": {"NUMBA_CPU_NAME": "generic"}}.items()
    ]
    a, b, c = (racer.communicate(timeout=120)[0].count(b"compiling") for racer in racers)
    assert (a + b, c, [racer.returncode for racer in racers]) == (1, 1, [0, 0, 0])
    assert len(list(tmp_path.rglob("*.nbi"))) == 2


def test_the_width_of_a_vector_is_among_what_the_kernel_is_cached_by():
    from episodica.leabra.kernel import machine

    assert any(re.search(r"^LANES\b.*= \d", path.read_text(), re.MULTILINE) for path in machine._SOURCES)
