import html
import json
import re

import numpy as np
import pandas as pd
import pytest

import episodica
from episodica.circuits.electrodes import Electrodes
from episodica.circuits.procedures import ElectrodeSettings
from episodica.errors import InputError
from episodica.leabra import TEST, TRAIN, Layer, NetworkSpec, Probe, Projection, Simulator
from episodica.leabra.emergent_patterns import write_patterns
from episodica.studies.view import record_trial, view_network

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


def test_phases_that_settle_early_show_only_the_cycles_that_ran(network):
    kind = TEST.replace(phases=(60, 7, 30), until_stable=0.01, absolute_scale={f"InTo{HOSTILE}": (1, 2, 3)})
    probes = [Probe(layer="In", variable="cycles", every="quarter"), Probe(layer=HOSTILE, variable="act_m")]
    expected = network.run(kind, {"In": np.eye(3)[None]}, probes)
    trial, ends = record_trial(network, kind, {"In": np.eye(3)}, "one"), expected.array("In/cycles")[0].astype(int)
    assert np.cumsum(trial["phases"]).tolist() == ends.tolist() and len(trial["activity"]) == ends[-1] < 97
    assert trial["activity"][ends[1] - 1, 9:] == pytest.approx(expected.array(f"{HOSTILE}/act_m")[0])
    assert trial["scales"] == [[1, 2, 3]]
    settings, seed = ElectrodeSettings(bin_ms=10), np.random.SeedSequence(0)
    assert len(Electrodes(network.spec, (), settings, seed, kind).times_ms) == 6


@pytest.mark.parametrize(("limit", "kept"), [(9000, [True, True]), (1200, [False, True]), (200, [])])
def test_past_the_limit_the_largest_projection_loses_its_earlier_weights_first(monkeypatch, limit, kept):
    monkeypatch.setattr("episodica.studies.view.page.MAX_WEIGHT_BYTES", limit)
    layers = [Layer(name="a", shape=(1, 1)), Layer(name="b", shape=(5, 5))]
    spec = NetworkSpec(layers=layers, projections=[Projection(sender=sender, receiver="b") for sender in "ba"])
    trials = [record_trial(Simulator(spec), TEST, {"a": [1]}, "one")]
    page = view_network(Simulator(spec), trials)
    page.add(trials, Simulator(spec, seed=1))
    large, small = (projection["changes"] or [] for projection in data_of(page.files())["projections"])
    assert [*map(bool, large)] == kept and [*map(bool, small)] == [True, True]


DESIGN = """
pairs = [
    { cue = "a", word = "x", way = "word" },
    { cue = "b", word = "y", way = "cue" },
    { cue = "c", word = "z", way = "word" },
]
stimuli = { cue.active = 3, word.active = 3 }
by = []
between_subjects."stages.study.previous" = { low = 0.1, high = 0.9 }
inside = { layers = ["Hidden"], stages = ["late"], networks = ["study", "replay"], network_runs = 2 }
stages = [
    { do = "test", name = "early" },
    { do = "study", epochs = 9, ask = "way", test = { name = "learning", ask = "way" } },
    { do = "fork", factor = "night", branches = { awake = [], asleep = [{ do = "replay", cycles = 999, blocks = 2 }] }},
    { do = "test", name = "late", changes = { "Hidden.lesion.units" = [1] } },
    { do = "choice", show = ["cue", "word"], off = ["Hidden"] },
    { do = "recognition", off = ["Hidden"] },
]
[circuit]
kinds.study = { phases = [30, 10] }
network.layers = [
    { name = "Cue", shape = [3, 4], role = "input" },
    { name = "Hidden", shape = [2, 2, 3, 3] },
    { name = "Word", shape = [3, 4], role = "target" },
]
network.projections = [
    { sender = "Cue", receiver = "Hidden" },
    { sender = "Hidden", receiver = "Cue" },
    { sender = "Hidden", receiver = "Word" },
    { sender = "Word", receiver = "Hidden" },
]
""".replace('"a"', f'"{HOSTILE}"')
# Runs in each of a notebook's two frames.
TOUR = """<script>(async () => {
  const seen = {}, text = (id) => element(id).textContent, hidden = layers[1].canvas;
  const press = async (canvas, ...keys) => {
    for (const key of keys) canvas.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
    await draw();
    return text("value");
  };
  const mouse = (type, { canvas, cell }, column) => {
    const { left, top } = canvas.getBoundingClientRect();
    canvas.dispatchEvent(new MouseEvent(type, { clientX: left + (column + 0.5) * cell, clientY: top + 5 }));
  };
  const choose = async (start) => {
    element("trial").selectedIndex = trials.findIndex(({ label }) => label.startsWith(start));
    element("trial").dispatchEvent(new Event("input"));
    await draw();
  };
  await draw();
  seen.opening = element("trial").value;
  await choose("4.");
  seen.clock = text("clock");
  seen.lesioned = await press(hidden, "ArrowRight");
  seen.activity = await press(hidden, "ArrowRight", "ArrowRight", "ArrowDown", "Enter");
  mouse("mousemove", layers[0], 1);
  seen.weight = await press(hidden);
  seen.weights = {};
  for (const stage of ["4.", "2.", "1."]) {
    await choose(stage);
    seen.weights[stage] = [...(await selectedWeights()).slice(0, 12)];
  }
  await press(hidden, "Escape");
  await choose("3.");
  seen.sleep = [text("clock"), ...[...element("sleep").children].map((button) => button.textContent)];

  await choose("2.");
  goTo(1);
  element("play").click();
  mouse("click", layers[1], 0);
  const pictures = new Set();
  while (element("cycle").valueAsNumber < 12) {
    await new Promise((resolve) => setTimeout(resolve, 70));
    await draw();
    pictures.add(layers[1].caption.textContent);
  }
  element("play").click();
  Object.assign(seen, { pictures: pictures.size, followed: text("value"), images: document.images.length });
  parent.postMessage(seen, "*");
})()</script>"""
NOTEBOOK = """<meta charset="utf-8"><script>const all = [];
onmessage = ({ data }) => all.push(data) === 2 && console.log("SEEN" + encodeURIComponent(JSON.stringify(all)));
</script>"""


def data_of(files):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', files["report.html"])[1])


def labels_of(results):
    return [trial["label"] for trial in data_of(results.report_files)["trials"]]


@pytest.fixture(scope="module")
def design(tmp_path_factory):
    folder = tmp_path_factory.mktemp("design")
    (folder / "design.toml").write_text(DESIGN)
    return folder


@pytest.fixture(scope="module")
def experiment(design):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("episodica.studies.experiment.work.experiment_page", lambda *_: None)
        return episodica.run_experiment(design, runs=2, scheduler="inline", out=design / "out")


def test_two_pages_in_a_notebook_show_what_the_experiment_recorded(design, experiment, browse, tmp_path):
    results = episodica.run_view(design, run=1, branch={"night": "asleep"})
    frames = results._repr_html_(), results.page._repr_html_()
    toured = [frame.replace("&lt;/body&gt;", html.escape(TOUR + "</body>")) for frame in frames]
    (tmp_path / "notebook.html").write_text(NOTEBOOK + "".join(toured), "utf-8")
    seen, second = browse((tmp_path / "notebook.html").as_uri())
    assert seen["weights"] == second["weights"] and seen["images"] == 0
    assert seen["opening"] == f"4. test (late): {HOSTILE}-x [night: asleep]"
    assert seen["clock"] == "cycle 30, phase 1 of 2"
    assert seen["lesioned"] == "Activity of unit 1 of Hidden: lesioned."

    row = experiment["activity"].query("run == 1 and night == 'asleep'").index[0]
    said, value = seen["activity"].removesuffix(".").split(": ")
    assert said == "Activity of unit 12 of Hidden"
    assert float(value) == pytest.approx(float(experiment.array("activity", "Hidden")[row, 0, 12]), abs=0.007)
    for stage, file in zip(("2.", "4."), experiment["networks"].query("run == 1")["file"], strict=True):
        weights = Simulator.load(experiment.out / file).weight_matrix("CueToHidden")[:, 12]
        assert (np.array(seen["weights"][stage]) - 1) / 254 == pytest.approx(weights, abs=0.002)
    assert float(seen["weight"].split("Weight in CueToHidden: ")[1][:-1]) == pytest.approx(weights[1], abs=0.007)
    assert seen["weights"]["1."] != seen["weights"]["2."]

    clock, *buttons = seen["sleep"]
    events = experiment["replays"].query("run == 1 and block == 1").iloc[: len(buttons)]
    assert clock.startswith(f"cycle {events['first_plus_cycle'].iloc[0]}, plus phase")
    assert buttons == [f"{e.item} (cycle {e.cycle}, match {e.match:.2f})" for e in events.itertuples()]
    assert seen["pictures"] > 1 and seen["followed"].startswith("Activity of unit 0 of Hidden")


def test_a_chosen_stretch_of_sleep_has_the_phases_of_the_experiments_events(design, experiment):
    results = episodica.run_view(design, branch={"night": "asleep"}, block=2, stretch="100,9999")
    (sleep,) = (trial["sleep"] for trial in data_of(results.report_files)["trials"] if "sleep" in trial)
    events = experiment["replays"].query("run == 0 and block == 2 and first_plus_cycle > 100")
    assert len(sleep["phase"]) == 899 and len(events)
    for event in events.itertuples():
        phases = [1] * event.plus_cycles + [2] * event.minus_cycles + [0]
        assert sleep["phase"][event.first_plus_cycle - 100 : event.cycle - 99] == phases
    with pytest.raises(InputError, match="this branch has 0"):
        episodica.run_view(design, stretch="0,100")


def test_each_kind_of_stage_shows_the_chosen_item(design):
    labels = labels_of(episodica.run_view(design, items="b-y"))
    assert labels[:5] == [
        "1. test (early): b-y",
        "2. study: b-y, asking for cue",
        "2. study, test (learning) after epoch 9: b-y, asking for cue",
        "3. test (late): b-y",
        "4. choice: b-y/y",
    ]
    assert labels[5].startswith("4. choice: b-y/") and labels[6:] == ["5. recognition: b-y"]


def test_a_network_that_an_experiment_saved_runs_on_its_test_schedule(experiment):
    (trial,) = data_of(episodica.run_view(experiment.out / experiment["networks"]["file"][0]).report_files)["trials"]
    assert (trial["details"], trial["phases"]) == ('on the schedule of the test "early"', [30, 10])


def test_free_recall_shows_the_list_of_the_chosen_word(tmp_path):
    pd.DataFrame({"list": [1, 1, 2, 2], "word": list("abcd")}).to_csv(tmp_path / "words.csv", index=False)
    (tmp_path / "design.toml").write_text(
        """pairs = "words.csv"
        circuit = { base = "free-recall", pretraining = { random_items = 1, epochs = 1 } }
        stages = [{ do = "free-recall", distractors = 0, attempts = 2 }]"""
    )
    labels = labels_of(episodica.run_view(tmp_path, items="d"))
    assert labels == ["1. free-recall, studying: d", *(f"1. free-recall, list 2: attempt {n}" for n in (1, 2))]
