import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from scipy import stats

from episodica.decoding import analysis
from episodica.decoding.group import decoding_group_tests
from episodica.ieeg.connectivity import connectivity_by_length
from episodica.ieeg.settings import ConnectivitySettings
from episodica.studies.decode.illustrations import category_map
from episodica.studies.decode.session import Patient


def test_a_correlation_that_falls_with_distance_is_recovered():
    x = np.arange(8) * 10.0
    names = [f"A{n}" for n in range(8)]
    pairs = pd.DataFrame({"network": ["PM"] * 4 + ["AT"] * 4, "anode": names, "cathode": "", "x": x, "y": 0, "z": 0})
    power = np.random.default_rng(0).multivariate_normal(np.zeros(8), np.exp(-abs(x[:, None] - x) / 30), (5000, 2))
    table = connectivity_by_length(power.swapaxes(1, 2), pairs, [3, 8], ConnectivitySettings())
    assert_allclose(table["r"], np.exp(-(table["distance_mm"] - 5) / 30), atol=0.04)
    assert table.query("frequency == 3").groupby("network")["n_connections"].sum().tolist() == [6, 6, 16]


def test_the_fdr_test_is_scipys():
    values = np.random.default_rng(0).normal(np.linspace(0, 1, 5), 1, (12, 5))
    table = (
        pd.DataFrame(values).rename_axis(index="subject", columns="frequency").stack().reset_index(name="difference")
    )
    tables = {name: pd.DataFrame(columns=["subject", *columns]) for name, columns in analysis.COLUMNS.items()}
    group = decoding_group_tests(tables | {"connectivity": table.assign(network="PM")})
    expected = stats.false_discovery_control(stats.ttest_1samp(values, 0).pvalue)
    assert_allclose(group.query("test == 'connectivity_fdr'")["p"], expected)


def test_the_map_keeps_the_distances_of_vectors_that_lie_in_a_plane():
    vectors = {"a": np.array([1.0, 0, 0]), "b": np.array([1.0, 3, 0]), "c": np.array([1.0, 0, 4])}
    places = category_map([Patient("1", [], pd.DataFrame(), (), vectors)])
    assert_allclose(np.linalg.norm(places[["x", "y"]].diff()[1:], axis=1), [3, 5])
    assert_allclose(places["variance"], 1)
