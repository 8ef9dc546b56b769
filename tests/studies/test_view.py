import re

import numpy as np
import pytest

from episodica.leabra import TEST, TRAIN, Layer, NetworkSpec, Probe, Projection, Simulator
from episodica.leabra.emergent_patterns import write_patterns
from episodica.studies.view.work import record_trial

HOSTILE = "<img src=x onerror=alert(1)>"
# Acts as a user would, and logs what it then sees.
DRIVER = """<script>(async () => {
  const seen = {}, captions = () => [...document.querySelectorAll("figcaption")].map((caption) => caption.textContent);
  for (const cycle of [1, 60]) {
    element("cycle").value = cycle;
    element("cycle").dispatchEvent(new Event("input"));
    await draw();
    seen[cycle] = captions();
  }
  const { left, top } = layers[1].canvas.getBoundingClientRect();
  layers[1].canvas.dispatchEvent(new MouseEvent("click", { clientX: left + 2.5 * layers[1].cell, clientY: top + 3 }));
  await draw();
  const row = [...projections[0].row.cells].map((cell) => cell.textContent);
  const weights = [...(await selectedWeights()).slice(0, 9)];
  const message = element("message").textContent;
  console.log("SEEN" + encodeURIComponent(JSON.stringify({ ...seen, row, weights, message })));
})()</script>"""


@pytest.fixture
def network():
    layers = [Layer(name="In", shape=(3, 3), role="input"), Layer(name=HOSTILE, shape=(4, 4))]
    return Simulator(NetworkSpec(layers=layers, projections=[Projection(sender="In", receiver=HOSTILE)]))


def test_the_page_shows_cycles_and_weights_in_a_browser(cli, tmp_path, network, browse):
    network.save(tmp_path / "net.npz")
    write_patterns({"Name": ["one"], "In": np.eye(3)[None]}, tmp_path / "patterns.tsv")
    assert cli("view", "net.npz", "--patterns", "patterns.tsv", "--out", "o").status == 0
    page = tmp_path / "driven.html"
    page.write_text((tmp_path / "o" / "report.html").read_text("utf-8").replace("</body>", f"{DRIVER}</body>"), "utf-8")
    seen = browse(page.as_uri())

    activity = network.run(TEST, {"In": np.eye(3)[None]}, [Probe(layer=HOSTILE, variable="act", every="cycle")])
    for cycle in (1, 60):
        name, mean = seen[str(cycle)][1].split(": mean ")
        expected = float(activity[f"{HOSTILE}/act"].sel(cycle=cycle).mean())
        assert (name, float(mean)) == (HOSTILE, pytest.approx(expected, abs=0.007))
    assert seen["message"] == f"Weights into unit 2 of {HOSTILE}."
    assert (np.array(seen["weights"]) - 1) / 254 == pytest.approx(
        network.weight_matrix(f"InTo{HOSTILE}")[:, 2], abs=0.002
    )
    assert seen["row"] == [f"In → {HOSTILE}", "+", "XCAL", "yes", "1"]


def test_an_experiment_is_followed_along_one_branch(cli, tmp_path):
    (tmp_path / "design.toml").write_text(
        """pairs = [{ cue = "a", word = "b" }, { cue = "c", word = "d" }]
        stages = [{ do = "study" }, { do = "fork", branches = { awake = [], asleep = [{ do = "sleep" }] } }]"""
    )
    assert cli("view", "design.toml", "--items", "c-d", "--set", "branch.branch=asleep", "--out", "o").status == 0
    labels = re.findall(r'"label": "([^"]*)"', (tmp_path / "o" / "report.html").read_text("utf-8"))
    assert labels == ["1. study: c-d", "2. sleep: c-d"]
    assert 'Did you mean "c-d"' in cli("view", "design.toml", "--items", "c-e").err


def test_a_layer_that_is_off_shows_no_activity_from_an_earlier_trial():
    network = Simulator(NetworkSpec(layers=[Layer(name="a", shape=(1, 2), role="input")]))
    network.run(TRAIN, {"a": [[1, 0]]})
    assert network.state("a").any()
    assert not record_trial(network, TRAIN.replace(off=["a"]), {}, "off")["activity"].any()
