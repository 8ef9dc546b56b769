"""Changes that select by class or wildcard, and connections given as a matrix."""

import numpy as np
import pytest

from episodica.circuits.builtin.hippocampus import theremin
from episodica.circuits.changes import changed, differences
from episodica.errors import InputError
from episodica.leabra import CHL, Fixed, Layer, Matrix, NetworkSpec, Projection, Random, Simulator
from episodica.leabra.emergent_names import translate
from episodica.settings import merge, read_toml

SPEC = NetworkSpec(
    layers=[
        Layer(name="In", shape=(1, 3), role="input"),
        Layer(name="CA3", shape=(2, 2), classes=["Hippo"]),
        Layer(name="CTX", shape=(1, 2)),
    ],
    projections=[
        Projection(sender="In", receiver="CA3", rule=CHL(), classes=["Hippo"]),
        Projection(sender="CTX", receiver="CA3", rule=Fixed(), classes=["Hippo", "Back"]),
        Projection(sender="In", receiver="CTX"),
        Projection(sender="CA3", receiver="CTX"),
    ],
)


@pytest.mark.parametrize(
    ("path", "reached"),
    [
        (".Hippo.rule.learning_rate", "InToCA3"),
        (".Hippo.inhibition.gi", "CA3"),
        (".Hidden.inhibition.gi", "CA3 CTX"),
        ("*ToCTX.rule.learning_rate", "InToCTX CA3ToCTX"),
        ("C*.inhibition.gi", "CA3 CTX"),
        ("Layer.inhibition.gi", "In CA3 CTX"),
        ("Prjn.rule.learning_rate", "InToCA3 InToCTX CA3ToCTX"),
        ("Path.rule.hebb", "InToCA3"),
        ("#CA3.inhibition.gi", "CA3"),
    ],
)
def test_a_selector_reaches_its_parts_that_have_the_parameter(path, reached):
    found = differences(SPEC, SPEC.changed({path: 0.5}))
    assert [name.partition(".")[0] for name in found] == reached.split()
    assert set(found.values()) == {0.5}


@pytest.mark.parametrize(
    ("path", "message"),
    [
        (".Hipo.off", 'no class "Hipo". Did you mean "Hippo"'),
        ("*ToDG.off", "matches no layer or projection"),
        ("#CA4.off", 'no layer or projection "CA4"'),
        ("Prjn.rule.learning_rat", 'Did you mean "learning_rate"'),
        (".Back.rule.learning_rate", "CTXToCA3.rule"),
    ],
)
def test_a_selector_that_reaches_nothing_is_an_error(path, message):
    with pytest.raises(InputError, match=message):
        SPEC.changed({path: 1})


def test_later_changes_win_also_when_options_are_laid_over_a_file():
    def rates(changes):
        return [SPEC.changed(changes).projection(name).rule.learning_rate for name in ("InToCA3", "InToCTX")]

    general, special = {"Prjn.rule.learning_rate": 0.1}, {"InToCA3.rule.learning_rate": 0.2}
    assert rates(general | special) == [0.2, 0.1]
    assert rates(special | general) == [0.1, 0.1]
    file = {"changes": {"InToCA3.frozen": False, **general}}
    assert rates(merge(file, {"changes.InToCA3.rule.learning_rate": 0.2})["changes"]) == [0.2, 0.1]
    assert rates(merge(file, {"changes..Hippo.rule.learning_rate": 0.3})["changes"]) == [0.3, 0.1]


def test_a_selector_may_change_the_kind_of_rule_with_its_parameters():
    spec = SPEC.changed({"*ToCTX.rule": {"hebb": 0.5, "kind": "chl"}})
    assert spec.projection("InToCTX").rule == spec.projection("CA3ToCTX").rule == CHL(hebb=0.5)
    assert SPEC.changed({"*ToCTX.rule.hebb": 0.5, "*ToCTX.rule.kind": "chl"}) == spec


def test_a_sheet_is_translated_with_its_selectors():
    sheet = {
        "Prjn": {"Prjn.Learn.Lrate": "0.1"},
        ".Back": {"Path.WtScale.Rel": ".2"},
        "#CA3": {"Layer.Inhib.Layer.Gi": "2.8"},
    }
    rates = {f"{name}.rule.learning_rate": 0.1 for name in ("InToCA3", "InToCTX", "CA3ToCTX")}
    expected = rates | {"CTXToCA3.relative_scale": 0.2, "CA3.inhibition.gi": 2.8}
    assert differences(SPEC, SPEC.changed(translate(sheet))) == expected


def test_a_selector_is_refused_only_if_it_does_nothing_anywhere():
    circuit = theremin()
    assert changed(circuit, {"Layer.inhibition.gi": 3}).network.layer("DG").inhibition.gi == 3
    assert changed(circuit, {"Layer.noise.spread": 0.1}, elsewhere=[{"CA*.noise.on": "ge"}]) != circuit
    for idle in (
        {"EC*.inhibition.gi": 3},
        {"Layer.noise.spread": 0.1},
        {"Layer.inhibition.gi": 3, "CA1.inhibition.gi": 4},
    ):
        with pytest.raises(InputError, match="would do nothing"):
            changed(circuit, idle)


def test_a_matrix_may_be_numbers_text_an_array_or_a_file(tmp_path):
    mask = np.array([[1, 0], [0, 0], [1, 1]])
    (tmp_path / "mask.csv").write_text("1;0\n0;0\n\n1;1\n")
    (tmp_path / "changes.toml").write_text('"InToCTX.pattern" = {kind = "matrix", connections = "mask.csv"}')
    spec = SPEC.changed(read_toml(tmp_path / "changes.toml"))
    for given in (mask, mask > 0, mask.tolist(), ["10", "00", "11"]):
        assert Matrix(connections=given) == spec.projection("InToCTX").pattern
    Simulator(spec).save(tmp_path / "network.npz")
    (tmp_path / "mask.csv").unlink()
    assert (np.isfinite(Simulator.load(tmp_path / "network.npz").weight_matrix("InToCTX")) == mask).all()
    for wrong, message in ((mask.T, "needs 3 rows .* but has 2 of 3"), (mask / 2, "row 1 must"), ([], "rows of 0")):
        with pytest.raises(InputError, match=message):
            SPEC.changed({"InToCTX.pattern": {"kind": "matrix", "connections": wrong}})


def test_a_projection_without_synapses_still_dilutes_the_others():
    def scale(changes):
        network = Simulator(SPEC.changed(changes))
        network.clamp(In=[1, 0, 0])
        network.settle()
        network.learn()
        return network.projection_state("CTXToCA3", "g_scale")

    empty = {"InToCA3": {"pattern": Random(share=0.1), "may_be_empty": True}}
    assert scale(empty) == scale({}) == scale({"InToCA3.off": True}) / 2
