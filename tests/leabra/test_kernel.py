"""The joints between the descriptions and the compiled code."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import episodica
from episodica.leabra import encode


@pytest.mark.parametrize(
    ("row", "named"), [({"gain": 1, "treshold": 2}, "threshold, treshold"), ({"gain": 1}, "in threshold")]
)
def test_a_misspelt_or_missing_record_field_is_an_error(row, named):
    kind = np.dtype([("gain", "f4"), ("threshold", "f4")])
    assert encode.as_records(kind, [{"threshold": 2, "gain": 1}]).tolist() == [(1, 2)]
    with pytest.raises(KeyError, match=named):
        encode.as_records(kind, [row])


def test_code_is_cached_by_the_vector_width_and_the_order_of_rules_and_variables(tmp_path):
    package = tmp_path / "episodica"
    shutil.copytree(Path(episodica.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    program = "from episodica.leabra.kernel.machine import execute; print(execute._cache._impl.filename_base)"

    def cache_name():
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-B", "-c", program], env=environment)

    names = [cache_name(), cache_name()]
    for file, old, new in (
        ("network.py", "LANES = 16", "LANES = 8"),
        ("rules.py", "XCAL | EcCa1", "EcCa1 | XCAL"),
        ("trials.py", '"act", "ge"', '"ge", "act"'),
    ):
        source = package / "leabra" / file
        source.write_text(source.read_text().replace(old, new))
        names.append(cache_name())
    assert names[0] == names[1]
    assert len(set(names)) == 4
