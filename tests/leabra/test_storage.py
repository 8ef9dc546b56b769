import contextlib
import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from episodica.circuits.builtin.hippocampus import training
from episodica.errors import InputError
from episodica.leabra import TRAIN, Simulator

SAMPLE = Path(__file__).parent / "samples" / "format-1.npz"


def test_a_network_of_format_1_opens_and_goes_on():
    """The expected values were noted when the sample was saved, from the network that was saved."""
    simulator, noted = Simulator.load(SAMPLE), json.loads(SAMPLE.with_suffix(".json").read_text())
    simulator.run(TRAIN, noted["patterns"])
    for name, weights in noted["weights_after"].items():
        assert_allclose(simulator.weight_matrix(name), np.array(weights, float), atol=1e-5)


def tampered(source, path, name, change):
    arrays = dict(np.load(source))
    np.savez(path, **arrays | {name: change(arrays[name])})
    return path


def newer(header):
    return np.frombuffer(json.dumps(json.loads(header.tobytes()) | {"format_version": 2}).encode(), np.uint8)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("header", newer, "version 2"),
        ("stamp/0", lambda stamps: stamps + 100, "out of range"),
        ("scale/0", lambda scale: scale + 100, "out of range"),
        ("weights/0", lambda weights: weights[1:], "wrong shape"),
        ("weights/0", lambda weights: weights * np.nan, "out of range"),
        ("counters", lambda counters: counters.astype(object), "damaged"),
    ],
)
def test_a_tampered_file_is_refused(tmp_path, name, change, message):
    with pytest.raises(InputError, match=message):
        Simulator.load(tampered(SAMPLE, tmp_path / "network.npz", name, change))


def test_damage_gives_a_message_or_a_working_network(trained, patterns, tmp_path):
    path, rng, refused = tmp_path / "network.npz", np.random.default_rng(0), 0
    trained.save(path)
    whole = np.frombuffer(path.read_bytes(), np.uint8)
    for attempt in range(60):
        damaged = whole[: rng.integers(whole.size)].copy() if attempt % 6 == 0 else whole.copy()
        damaged[-rng.integers(1, min(damaged.size, 9000), 3)] = rng.integers(256)
        path.write_bytes(damaged.tobytes())
        refused += 1
        with contextlib.suppress(InputError):
            Simulator.load(path).run(training(), patterns)
            refused -= 1
    assert refused >= 10
