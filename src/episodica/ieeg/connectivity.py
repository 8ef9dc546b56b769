"""Correlations of power within and between networks, over connections of matched length."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from episodica.arrays import FloatArray, IndexArray
from episodica.compiled import compiled
from episodica.ieeg.settings import ConnectivitySettings

COLUMNS = ["network", "frequency", "within", "between", "difference", "n_matches", "mismatch_mm"]
LENGTH_COLUMNS = ["network", "frequency", "distance_mm", "r", "n_connections"]


def matched_connectivity(
    power: NDArray[np.floating],
    pairs: pd.DataFrame,
    frequencies: Sequence[float],
    settings: ConnectivitySettings,
    rng: np.random.Generator,
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return each network's mean correlation within itself and with the others, and why any network has none.

    `power` has the shape (word, pair, frequency). `pairs` has the columns network, anode, cathode, x, y and z.
    Near sites correlate more, so each connection between networks is matched with one of like length within.
    `within` and `between` are correlations, and `difference` is on the scale on which they were averaged.
    """
    first, second, length, strength = _connections(power, pairs, settings)
    caliper = settings.caliper_mm if settings.matching == "caliper" else np.inf

    rows, unmatched = [], {}
    for network in pairs["network"].unique():
        member = (pairs["network"] == network).to_numpy()
        within, between = (
            np.flatnonzero(member[first] & member[second]),
            np.flatnonzero(member[first] != member[second]),
        )
        within = within[np.argsort(length[within], kind="stable")]
        uses = _match(length[within], length[between], caliper, settings.draws, rng)
        n_matches = uses[0].sum() / settings.draws
        if n_matches < settings.min_matches:
            unmatched[network] = f"fewer than {settings.min_matches} connections could be matched by length"
            continue
        weights = [count / count.sum() for count in uses]
        mismatch = weights[1] @ length[between] - weights[0] @ length[within]
        if abs(mismatch) > settings.max_mismatch_mm:
            unmatched[network] = f"matched connections differ in length by over {settings.max_mismatch_mm:g} mm"
            continue
        means = np.array([weights[0] @ strength[within], weights[1] @ strength[between]])
        difference = means[0] - means[1]
        means = np.tanh(means) if settings.fisher_z else means
        rows += [(network, f, *means[:, i], difference[i], n_matches, mismatch) for i, f in enumerate(frequencies)]
    return pd.DataFrame(rows, columns=COLUMNS), unmatched


def connectivity_by_length(
    power: NDArray[np.floating], pairs: pd.DataFrame, frequencies: Sequence[float], settings: ConnectivitySettings
) -> pd.DataFrame:
    """Return the mean correlation in each band of lengths, within each network and, as "between", across them."""
    first, second, length, strength = _connections(power, pairs, settings)
    network = pairs["network"].to_numpy(str)
    kind = np.where(network[first] == network[second], network[first], "between")
    centre = (length // settings.distance_bin_mm + 0.5) * settings.distance_bin_mm
    bands = pd.DataFrame(strength, columns=pd.Index(frequencies, name="frequency")).groupby([kind, centre])
    means = (np.tanh(bands.mean()) if settings.fisher_z else bands.mean()).assign(n_connections=bands.size())
    table = means.reset_index(names=["network", "distance_mm"])
    table = table.melt(["network", "distance_mm", "n_connections"], value_name="r")
    return table.astype({"frequency": float})[LENGTH_COLUMNS]


def _connections(
    power: NDArray[np.floating], pairs: pd.DataFrame, settings: ConnectivitySettings
) -> tuple[IndexArray, IndexArray, FloatArray, FloatArray]:
    """Return each connection's two pairs, its length, and its strength at each frequency."""
    first, second = np.triu_indices(len(pairs), 1)
    if not settings.shared_contacts:
        contacts = pairs[["anode", "cathode"]].to_numpy(str)
        shared = (contacts[first, :, None] == contacts[second, None, :]) & (contacts[first, :, None] != "")
        first, second = (ends[~shared.any(axis=(1, 2))] for ends in (first, second))
    position = pairs[["x", "y", "z"]].to_numpy(float)
    length = np.linalg.norm(position[first] - position[second], axis=1)
    r = np.column_stack([np.corrcoef(band, rowvar=False)[first, second] for band in np.moveaxis(power, 2, 0)])
    return first, second, length, np.arctanh(r.clip(-1 + 1e-7, 1 - 1e-7)) if settings.fisher_z else r


@compiled()
def _match(
    within: FloatArray, between: FloatArray, caliper: float, draws: int, rng: np.random.Generator
) -> tuple[FloatArray, FloatArray]:
    """Count how often each connection is used when, in random order, each of `between` takes the nearest free one
    of the sorted lengths `within`."""
    within_uses, between_uses = np.zeros(len(within)), np.zeros(len(between))
    starts, order = np.searchsorted(within, between), np.arange(len(between))
    for _ in range(draws):
        free, n_free = np.ones(len(within), np.bool_), len(within)
        for turn in range(len(order)):
            if n_free == 0:
                break
            pick = turn + int(rng.random() * (len(order) - turn))
            order[turn], order[pick] = order[pick], order[turn]
            connection = order[turn]
            best, gap = -1, caliper
            for index, step in ((starts[connection] - 1, -1), (starts[connection], 1)):
                while 0 <= index < len(within) and abs(within[index] - between[connection]) <= gap:
                    if free[index]:
                        best, gap = index, abs(within[index] - between[connection])
                        break
                    index += step
            if best >= 0:
                free[best] = False
                n_free -= 1
                within_uses[best] += 1
                between_uses[connection] += 1
    return within_uses, between_uses
