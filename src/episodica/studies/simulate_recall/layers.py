"""A network's recorded layers, through the analyses that `episodica decode --target` gives a patient."""

import numpy as np
import pandas as pd

from episodica.circuits.subject import Given
from episodica.decoding.data import Retrieval, Trials, numbered
from episodica.decoding.group import target_group_tests
from episodica.decoding.targets import COLUMNS, analyse_trials
from episodica.errors import InputError
from episodica.recall.scoring import score, unusable_recalls
from episodica.recall.settings import TrialSettings
from episodica.report.page import Page, Tables
from episodica.report.targets import add_target
from episodica.studies.simulate_recall.settings import SimulateRecallSettings

_PREFIX = "target_"  # the published analysis has tables of some of the same names
_KEPT = [*COLUMNS, "evidence", "design", "left_out"]


def analyse_layers(
    signals: dict[str, Given], events: pd.DataFrame, times_ms: np.ndarray, settings: SimulateRecallSettings, seed: int
) -> dict[str, pd.DataFrame]:
    """Return one subject's tables. Each layer is a region."""
    scored, layers = score(events, settings.scoring), settings.layers
    correct = (unusable_recalls(scored, events[:0], TrialSettings(quiet_ms=0)) == "").to_numpy()
    at_study, at_recall = (
        np.concatenate([signals[phase][name] for name in layers], -2) for phase in ("study", "recall")
    )
    sites = [f"{layer} {number}" for layer in layers for number in numbered(settings.electrodes.sites)]
    regions = dict(zip(layers, np.arange(len(sites)).reshape(len(layers), -1), strict=True))
    channels = numbered(settings.electrodes.channels)
    words = scored.words.assign(recalled=(scored.words["recall_row"] >= 0).astype(int))
    study = Trials(at_study[:, None], words, [0], sites, channels)
    retrieval = Retrieval(
        Trials(at_recall[correct], scored.recalls[correct], times_ms, sites, channels), scored.recalls
    )
    try:
        found = analyse_trials(
            study, str(settings.target), settings.analyses, regions=regions, retrieval=retrieval, seed=seed
        )
    except InputError as error:  # a lesion can leave nothing recalled
        found = {"left_out": pd.DataFrame([{"what": "subject", "count": 1, "reason": str(error)}])}
    return {_PREFIX + name: found.get(name, pd.DataFrame(columns=COLUMNS.get(name, []))) for name in _KEPT}


def layer_tests(tables: Tables, settings: SimulateRecallSettings) -> Tables:
    """Return one condition's tests across subjects."""
    if not settings.target:
        return {}
    tests = target_group_tests({name: tables[_PREFIX + name] for name in _KEPT}, settings.group, settings.seed)
    return {_PREFIX + name: table for name, table in tests.items()}


def add_layers(page: Page, tables: Tables, alpha: float) -> None:
    """Add the mean results for the target, if there is one, and the first condition's figures."""
    if not len(overall := tables.get(f"{_PREFIX}encoding", pd.DataFrame())):
        return
    page.section(f"Decoding {overall['model'].iloc[0]}", "The files target_*.csv have each subject, time and test.")
    keys, overall = ["condition", "region"], overall.rename(columns={"network": "region"})
    course = tables[f"{_PREFIX}timecourse"].query("phase == 'study_to_retrieval'")
    means = {
        "AUC at study": overall.groupby(keys, sort=False)["auc"].mean(),
        "AUC before recall": course.groupby(keys, sort=False)["auc"].mean(),
        "lead in similarity": tables[f"{_PREFIX}similarity"].groupby(keys, sort=False)["difference"].mean(),
    }
    shown = pd.DataFrame({name: own for name, own in means.items() if len(own)})
    page.table(shown.reset_index(), "Means over subjects. The lead is the same item's over the others, in Fisher's z.")
    first = overall["condition"].iloc[0]
    page.text(f"The sections on this target show the condition {first}.")
    own = {name.removeprefix(_PREFIX): table for name, table in tables.items() if name.startswith(_PREFIX)}
    add_target(page, {name: table[table["condition"] == first] for name, table in own.items()}, alpha)
