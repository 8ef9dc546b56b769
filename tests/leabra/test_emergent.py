import contextlib
import json
from operator import attrgetter
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal

from episodica.errors import InputError
from episodica.leabra import Layer, NetworkSpec, Projection, Simulator
from episodica.leabra.emergent_names import LAYER_NAMES, PROJECTION_NAMES, translate
from episodica.leabra.emergent_patterns import patterns_for, read_patterns, write_patterns
from episodica.leabra.emergent_weights import read_weights, write_weights

SPEC = NetworkSpec(
    layers=[Layer(name="Input", shape=(2, 2), role="input"), Layer(name="Hidden", shape=(1, 2))],
    projections=[Projection(sender="Input", receiver="Hidden")],
)
RECEIVERS = [{"Ri": 0, "N": 2, "Si": [0, 3], "Wt": [0.5123, 1.2e-05]}, {"Ri": 1, "N": 0, "Si": [], "Wt": []}]
TABLE = "_H:\t$Name\t%Input[2:0,0]<2:2,2>\t%Input[2:0,1]\t%Input[2:1,0]\t%Input[2:1,1]\t#Score\n"
TABLE += "_D:\t007\t1\t0\t0\t0.25\t0.5\n_D:\tNA\t0\t1\t1\t0\t-NaN\n"


def weights_file(path, receivers=RECEIVERS, **layer):
    hidden = {"Layer": "Hidden", "MetaData": {"ActPAvg": "0.1398"}, "Prjns": [{"From": "Input", "Rs": receivers}]}
    path.write_text(json.dumps({"Network": "x", "Layers": [{"Layer": "Input", "Prjns": None}, hidden | layer]}))
    return path


def test_files_that_the_go_program_wrote():
    """Written by emer/leabra v1.1.8 and emer/etable v1.0.12. The values are those that the program held."""
    samples, sizes = Path(__file__).parent / "samples", {"Input": 3, "Hidden": 2, "Output": 2}
    held = {
        ("Input", "Hidden"): [[0.123456, 0.9], [np.nan, 1.2345e-05], [0.75, np.nan]],
        ("Hidden", "Output"): [[1, np.nan], [0, np.nan]],
        ("Output", "Hidden"): [[0.25, 0.333333], [0.666667, 0.5]],
    }
    spec = NetworkSpec(
        layers=[Layer(name=name, shape=(1, size)) for name, size in sizes.items()],
        projections=[Projection(sender=sender, receiver=receiver) for sender, receiver in held],
    )
    simulator, table = read_weights(spec, samples / "go.wts"), read_patterns(samples / "go.tsv")
    for ends, weights in held.items():
        assert_allclose(simulator.weight_matrix("To".join(ends)), weights, rtol=5e-4)
    assert simulator.state("Hidden", "act_p_avg") == pytest.approx(0.234567)
    assert (table["Name"].tolist(), table["Count"].tolist()) == (["first", 'the "second" one'], [3, -7])
    assert_allclose(table["Input"], [[[1, 0, 0.25], [0, 1, 0.1]], [[0, 0.5, 1], [0.95, 0, 1e-5]]])
    assert table["Output"].shape == (2, 1, 2, 2, 1)


def test_a_weights_file_brings_its_connections_and_names_what_is_unsupported(tmp_path):
    with pytest.warns(UserWarning, match="not supported, and passed over: Units, Wt1"):
        simulator = read_weights(SPEC, weights_file(tmp_path / "a.wts", [RECEIVERS[0] | {"Wt1": [1, 1]}], Units={}))
    assert_allclose(simulator.weight_matrix("InputToHidden")[:, 0], [0.5123, np.nan, np.nan, 1.2e-05])
    assert simulator.state("Hidden", "act_p_avg_eff") == pytest.approx(0.1398)


def test_a_file_of_emergent_v2_has_paths(tmp_path):
    path = weights_file(tmp_path / "a.wts")
    path.write_text(path.read_text().replace("Prjns", "Paths"))
    assert_allclose(read_weights(SPEC, path).weight_matrix("InputToHidden")[:, 0], [0.5123, np.nan, np.nan, 1.2e-05])


@pytest.mark.parametrize(("form", "keys"), [("v1", ["Prjns"]), ("v2", ["Paths"]), ("both", ["Prjns", "Paths"])])
def test_each_form_is_written_under_its_key(tmp_path, form, keys):
    write_weights(Simulator(SPEC), tmp_path / "a.wts", form=form)
    assert list(json.loads((tmp_path / "a.wts").read_text())["Layers"][1]) == ["Layer", "MetaData", *keys]


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        ({"Prjns": None}, "sets no weight"),
        ({"Prjns": None, "Pathways": [{"From": "Input", "Rs": RECEIVERS}]}, "sets no weight"),
        ({"Prjns": [{"From": "Input", "Rs": RECEIVERS[1:]}]}, "sets no weight"),
        ({"Paths": [{"From": "Input", "Rs": RECEIVERS[:1]}]}, "they differ"),
    ],
)
def test_a_file_without_one_set_of_weights_is_refused(tmp_path, layer, message):
    with pytest.raises(InputError, match=message):
        read_weights(SPEC, weights_file(tmp_path / "a.wts", **layer))


def test_a_file_leaves_out_what_is_off_and_other_gaps_are_named(tmp_path):
    twice = SPEC.replace(projections=[SPEC.projections[0].replace(label="first", off=True), *SPEC.projections])
    assert read_weights(twice, weights_file(tmp_path / "a.wts")).weight_matrix("InputToHidden")[3, 0] < 1e-4
    with pytest.warns(UserWarning, match="random weights: InputToHidden; larger than in the file.*: Hidden"):
        read_weights(twice.changed({"first.off": False, "Hidden.shape": (1, 3)}), tmp_path / "a.wts")


def test_every_parameter_may_be_text_as_in_a_sheet():
    words = {"nothing": "NoNoise", "gaussian": "Gaussian", "uniform": "Uniform"}
    chl = SPEC.changed({"InputToHidden.rule.kind": "chl"})
    for part, prefix, names in (("Hidden", "Layer", LAYER_NAMES), ("InputToHidden", "Path", PROJECTION_NAMES)):
        for theirs, ours in names.items():
            spec = chl if theirs.startswith("CHL") else SPEC
            value = attrgetter(ours)(spec.layers[1] if prefix == "Layer" else spec.projections[0])
            value = not value if theirs == "Learn.Learn" else value
            changes = translate({f"{prefix}.{theirs}": words.get(value, str(value).lower())})
            assert spec.changed({part: changes}) == spec, theirs


@pytest.mark.parametrize(
    ("sheet", "expected"),
    [
        ({"Learn.Learn": "false"}, {"frozen": True}),
        ({"Prjn.Learn.Learn": "0"}, {"frozen": True}),
        ({"Learn.XCal.SetLLrn": "false", "Learn.XCal.LLrn": "0.5"}, {}),
        ({"Learn.XCal.SetLLrn": "True", "Learn.XCal.LLrn": ".5"}, {"rule.l_lrn": 0.5}),
        ({"Act.KNa.On": "false", "Act.Noise.Type": "GeNoise"}, {"noise.on": "ge"}),
        ({"CHL.On": "false", "CHL.Hebb": "0.1"}, {"rule.kind": "xcal"}),
    ],
)
def test_switches_given_as_text(sheet, expected):
    assert translate(sheet) == expected


def test_a_switch_that_is_neither_true_nor_false_is_refused():
    with pytest.raises(InputError, match="must be true or false"):
        translate({"Learn.Learn": "flase"})


@pytest.mark.parametrize(("name", "form"), [("a.wts", "v1"), ("a.wts", "v2"), ("a.wts.gz", "both")])
def test_weights_survive_to_four_digits(trained, tmp_path, name, form):
    write_weights(trained, tmp_path / name, form=form)
    read = read_weights(trained.spec, tmp_path / name, seed=99)
    for projection in trained.spec.projections:
        assert_allclose(read.weight_matrix(projection.name), trained.weight_matrix(projection.name), rtol=5.1e-4)
    assert read.state("CA3", "act_p_avg") == trained.state("CA3", "act_p_avg")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"Si": [0, 4]}, "has 4 senders"),
        ({"Si": [0, -1]}, r"Rs\[0\].Si\[1\]"),
        ({"Ri": 10**30}, "2 receivers"),
        ({"Wt": [0.5]}, "differ in length"),
        ({"Wt": [0.5, 7]}, "less than or equal to 1"),
    ],
)
def test_wrong_numbers_are_refused(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        read_weights(SPEC, weights_file(tmp_path / "a.wts", [RECEIVERS[0] | change]))


def quoted(text, delimiter):
    return "\r\n".join(delimiter.join(f'"{cell}"' for cell in line.split("\t")) for line in text.splitlines())


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        TABLE.replace("_H:\t", "").replace("_D:\t", ""),
        TABLE.replace("\t", ","),
        quoted(TABLE, ","),
        "\ufeffMy patterns\n\n" + quoted(TABLE.replace("0.", "0,"), ";"),
    ],
    ids=["marked", "plain", "bare commas", "quoted", "spreadsheet"],
)
def test_a_pattern_table_in_any_style(tmp_path, text):
    (tmp_path / "a.dat").write_text(text, "utf-8", newline="")
    table = read_patterns(tmp_path / "a.dat")
    assert table["Name"].tolist() == ["007", "NA"]
    assert_array_equal(table["Score"], [0.5, np.nan])
    assert_array_equal(patterns_for(SPEC, table)["Input"], [[[1, 0], [0, 0.25]], [[0, 1], [1, 0]]])


@given(arrays(np.float32, array_shapes(min_dims=1, max_dims=5, max_side=3), elements=st.floats(-9, 9, width=32)))
def test_patterns_come_back_exactly(tmp_path_factory, values):
    path = tmp_path_factory.mktemp("patterns") / "a.tsv"
    table = {"Name": [f"a, {i}" for i in range(len(values))], "In": values, "N": np.arange(len(values))}
    write_patterns(table, path)
    read = read_patterns(path)
    assert list(read) == list(table)
    for name, column in table.items():
        assert_array_equal(read[name], column, strict=True)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_damaged_files_give_a_result_or_a_message(tmp_path):
    rng, path, read = np.random.default_rng(0), tmp_path / "a", 0
    for reader, text in ((read_patterns, TABLE), (lambda p: read_weights(SPEC, p), weights_file(path).read_text())):
        for _ in range(300):
            at = rng.integers(len(text))
            insert = rng.choice(["", "\t", "\n", '"', "[", "9" * 30, "<0:>", "%", "-1", "null", "\0"])
            path.write_text(text[:at] + insert + text[at + rng.integers(6) :])
            with contextlib.suppress(InputError):
                reader(path)
                read += 1
    assert 20 < read < 580
