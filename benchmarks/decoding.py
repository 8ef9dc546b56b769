"""Free recall and decoding against their peers, on one core. Run it alone with `python benchmarks/decoding.py`.

A slow peer does a stated fraction of the work, and its time is scaled up. A peer that is not installed is skipped.
"""

import importlib.util
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from timing import Row, cpu_seconds

import episodica
from episodica.decoding.auc import Matcher, draw_sites
from episodica.decoding.data import Trials
from episodica.decoding.ridge import RidgeSearch
from episodica.decoding.settings import AnalysisSettings
from episodica.decoding.targets import analyse_trials
from episodica.ieeg.settings import PowerSettings
from episodica.ieeg.spectral import binned_log_power
from episodica.recall.clustering import factors, sequences
from episodica.recall.events import read_recall
from episodica.recall.scoring import score
from episodica.recall.settings import ScoringSettings
from episodica.stats.permutation import tfce_test

PATIENTS = Path(__file__).resolve().parents[2] / "shared/data/catfr"


def _compare(work, ours, module, peer_name, peer, *, scale=1.0, method=""):
    ours()  # compiles, or loads what was compiled
    if importlib.util.find_spec(module.partition(".")[0]) is None:
        return Row(work, cpu_seconds(ours), method=method)
    importlib.import_module(module)
    return Row(work, cpu_seconds(ours), peer_name, scale * cpu_seconds(peer, repeats=1), method=method)


def _power(rng):
    from mne.time_frequency import tfr_array_morlet

    epochs, frequencies = rng.normal(size=(30, 100, 3600)), list(PowerSettings().frequencies)

    def ours():
        for epoch in range(300):
            binned_log_power(epochs[epoch % 30].T, 1000.0, frequencies, range(1000, 2601, 20))

    def peer():
        power = tfr_array_morlet(epochs, 1000.0, frequencies, n_cycles=5, output="power")[..., 1000:2600]
        np.log10(power).reshape(30, 100, 8, 80, 20).mean(axis=-1)

    work = "Binned Morlet power, 300 epochs × 100 pairs × 3.6 s at 1 kHz"
    return _compare(work, ours, "mne", "MNE", peer, scale=10, method="8 frequencies. MNE on 30 epochs, × 10.")


def _ridge(rng):
    design, targets = rng.normal(size=(25, 300))[rng.integers(25, size=600)], rng.normal(size=(600, 800))
    penalties, inner = np.logspace(-2, 10, 50), np.arange(480) % 10
    training = [np.arange(600) % 5 != fold for fold in range(5)]

    def ours():
        for rows in training:
            RidgeSearch(targets[rows], inner, penalties).fit(design[rows])

    def peer():
        from himalaya.ridge import RidgeCV
        from sklearn.model_selection import PredefinedSplit

        for rows in training:
            RidgeCV(penalties, fit_intercept=True, cv=PredefinedSplit(inner)).fit(design[rows], targets[rows])

    work, method = "Nested ridge, 600 × 300, 800 targets", "5 × 10 folds, 50 penalties for each target, float64."
    return _compare(work, ours, "himalaya", "himalaya", peer, method=method)


def _auc(rng, n_classes):
    from scipy.special import softmax

    activity, patterns = rng.normal(size=(200, 41, 50, 8)), rng.normal(size=(5, n_classes, 50, 8))
    folds, labels, draws = np.arange(200) % 5, rng.permutation(200) % n_classes, draw_sites(50, 5, 1000, rng)

    def unit(values):
        centred = values - values.mean(axis=-1, keepdims=True)
        return centred / np.linalg.norm(centred, axis=-1, keepdims=True)

    def peer():
        from sklearn.metrics import roc_auc_score

        for sites in draws[:2]:
            classes = unit(patterns[:, :, sites].reshape(5, n_classes, -1))[folds]
            r = np.einsum("ntf,ncf->tnc", unit(activity[:, :, sites].reshape(200, 41, -1)), classes)
            for probabilities in softmax(r, axis=2):
                roc_auc_score(labels, probabilities, multi_class="ovr")

    def ours():
        Matcher(activity, folds).auc(patterns, labels, draws)

    work = f"Bootstrap AUC, 1000 draws × 41 times × 200 recalls, {n_classes} classes"
    return _compare(
        work, ours, "sklearn.metrics", "scikit-learn", peer, scale=500, method="The peer on 2 draws, × 500."
    )


def _over_time(rng, generalise):
    voltage, table = rng.normal(size=(300, 64, 200)), pd.DataFrame({"label": rng.integers(2, size=300)})
    table["block"] = np.arange(300) // 60
    settings = AnalysisSettings(permutations=0, generalisation_times=200 * generalise)

    def ours():
        analyse_trials(Trials(voltage.swapaxes(1, 2), table, np.arange(200)), "label", settings)

    def peer():
        from mne.decoding import GeneralizingEstimator, SlidingEstimator
        from sklearn.linear_model import RidgeClassifier
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler

        kind, labels = GeneralizingEstimator if generalise else SlidingEstimator, table["label"].to_numpy()
        for held_out in table["block"].to_numpy() == np.arange(5)[:, None]:
            decoder = kind(make_pipeline(StandardScaler(), RidgeClassifier()), scoring="roc_auc", verbose=False)
            decoder.fit(voltage[~held_out], labels[~held_out]).score(voltage[held_out], labels[held_out])

    work = f"{'Generalisation over' if generalise else 'Decoding at each'} time, 300 trials × 64 channels × 200 times"
    method = "5 folds, a ridge classifier, AUC, no permutations."
    return _compare(work, ours, "mne.decoding", "MNE", peer, method=method)


def _tfce(rng):
    from mne.stats import permutation_cluster_1samp_test

    values = rng.normal(size=(69, 41))

    def peer():
        permutation_cluster_1samp_test(values, {"start": 0, "step": 0.01}, 200, rng=0, verbose="error")

    peer()  # MNE compiles too
    work, method = "TFCE, 69 × 41, 10,000 sign flips", "Step 0.01, two-sided. MNE on 200 flips, × 50."
    return _compare(work, lambda: tfce_test(values), "mne", "MNE", peer, scale=50, method=method)


def _factors():
    if PATIENTS.is_dir():
        events, source = read_recall(PATIENTS).events, "80 patients"
    else:
        events, source = episodica.run_synth_recall(subjects=80, lists=19)["recall"], "80 synthetic subjects"
    events = events.query("trial_type != 'vocalisation'").reset_index(drop=True)
    events = events[["subject", "session", "list", "trial_type", "position", "item", "category"]]
    settings = ScoringSettings()

    def ours():
        return [factors(own, settings) for own in sequences(score(events), settings).values()]

    index, items = pd.factorize(events["item"])
    category = events.query("trial_type == 'study'").groupby("item")["category"].first().reindex(items)
    distances = (pd.factorize(category)[0][:, None] != pd.factorize(category)[0]).astype(float)
    table = events.assign(list=events.groupby(["subject", "session", "list"]).ngroup(), item_index=index)
    table = table.drop(columns=["session", "category"])

    def peer():
        from psifr import fr

        merged = fr.merge_free_recall(table, study_keys=["item_index"])
        return fr.lag_rank(merged), fr.distance_rank(merged, "item_index", distances)

    method = "From the long table: scoring, then both factors."
    return _compare(f"Temporal and category factors, {source}", ours, "psifr.fr", "psifr", peer, method=method)


def _whole_patient():
    with tempfile.TemporaryDirectory() as folder:
        episodica.run_synth_ieeg(out=folder, subjects=1, pairs=100, lists=25, rate=1000, seed=5)
        results = []
        seconds = cpu_seconds(lambda: results.append(episodica.run_decode(folder, scheduler="inline")), repeats=1)
    recalls = results[0]["subjects"]["n_recalls"][0]
    method = "Synthetic EDF to tables at default settings: both kinds of folds, baselines and controls."
    return Row(f"One patient, 100 pairs, 600 words and {recalls} recalls at 1 kHz", seconds, method=method)


def measure() -> list[Row]:
    rng = np.random.default_rng(0)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        rows = [_power(rng), _ridge(rng), _auc(rng, 25), _auc(rng, 12), _over_time(rng, False), _over_time(rng, True)]
        return [*rows, _tfce(rng), _factors(), _whole_patient()]


if __name__ == "__main__":
    for row in measure():
        print(row)
