import runpy

CALLER = """
import runpy
from episodica.compiled import compiled
GAIN = runpy.run_path({0!r})["GAIN"]
@compiled(uses=[{0!r}])
def scaled(x):
    return GAIN * x
"""


def test_cached_code_is_renewed_when_a_file_that_it_uses_changes(tmp_path):
    used, caller = tmp_path / "used.py", tmp_path / "caller.py"
    caller.write_text(CALLER.format(str(used)))
    for gain in (2, 3):
        used.write_text(f"GAIN = {gain}")
        assert runpy.run_path(str(caller), run_name="__main__")["scaled"](1) == gain
    assert len(list(tmp_path.rglob("*.nbi"))) == 2
