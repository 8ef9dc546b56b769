"""What the report of `episodica simulate recall` says, worked out from its tables."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from episodica.report.decoding import DECODED
from episodica.report.page import Tables, spelt_out, with_interval
from episodica.report.recall import recall_finding
from episodica.report.synthetic import simulated_subjects
from episodica.stats.paired import one_sample_t
from episodica.stats.small_sample import holm
from episodica.studies.simulate_recall.measures import BEHAVIOUR, INTACT
from episodica.studies.variation import variation_methods

LABELS = {name: name.removeprefix("n_").replace("_", " ") for name in BEHAVIOUR}
PHASES = {"study": "at study", "recall": "before recall", "switch": "before switches"}
PATIENTS = {
    "recall_rate": 0.310,
    "temporal_factor": 0.613,
    "category_factor": 0.689,
    "temporal_z": 3.00,
    "category_z": 3.15,
}
"""Means over all 258 patients of OpenNeuro ds004809 v2.2.0."""
_ALPHA = 0.05
_CLUSTERING = {"temporal_excess": "temporal clustering", "category_excess": "category clustering"}


def condition(tables: Tables, name: str) -> dict[str, pd.DataFrame]:
    """Return one condition's tables, as `recall` and `decode` would give them."""
    return {
        key: table[table["condition"] == name].drop(columns="condition")
        for key, table in tables.items()
        if "condition" in table
    }


def behaviour_means(tables: Tables) -> pd.DataFrame:
    groups = tables["subjects"].groupby("condition", sort=False)
    means = groups[list(PATIENTS)].mean().assign(subjects=groups.size()).reset_index()
    patients = pd.DataFrame([{"condition": "ds004809", "subjects": 258} | PATIENTS])
    return pd.concat([means, patients], ignore_index=True)[["condition", "subjects", *PATIENTS]]


def decoding_tests(decoding: pd.DataFrame) -> pd.DataFrame:
    """Return one condition's mean AUC under folds over lists, and its t test against the baseline, or else 0.5.

    `p_holm` allows for all the rows.
    """
    rows, by_list = [], decoding[decoding["folds"] == "list"].fillna({"baseline": 0.5})
    for (phase, model, layer), own in by_list.groupby(["phase", "model", "network"], sort=False):
        test = one_sample_t(own["auc"] - own["baseline"])
        cell = {"decoded": DECODED[model], "when": PHASES[phase], "layer": layer, "n": len(own)}
        size = dict(zip(("auc", "ci_low", "ci_high"), one_sample_t(own["auc"]), strict=False))
        rows.append(cell | size | {"baseline": own["baseline"].mean(), "t": test.t, "p": test.p})
    return pd.DataFrame(rows).assign(p_holm=lambda tests: holm(tests["p"].to_numpy()))


def finding(tables: Tables) -> str:
    """Return the result in plain words: recall, decoding, and the greatest lesion of each pathway."""
    intact = condition(tables, INTACT)
    paragraphs = [recall_finding(intact)]
    if "decoding" in tables and len(intact["subjects"]) > 1:
        paragraphs.append(_decoding_finding(decoding_tests(intact["decoding"])))
    if "lesions" in tables and len(intact["subjects"]) > 1:
        paragraphs.append(_lesion_finding(tables["lesions"]))
    return "\n\n".join(paragraphs)


def simulate_recall_summary(tables: Tables) -> str:
    means = behaviour_means(tables).to_string(index=False, float_format="{:.3f}".format, na_rep="")
    return f"{means}\n\n{finding(tables)}"


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def _decoding_finding(tests: pd.DataFrame) -> str:
    sentences = [f"Decoding is given as AUC, where chance is 0.5, and is corrected for {tests['p'].count()} tests."]
    for (decoded, when), own in tests[tests["when"] != PHASES["switch"]].groupby(["decoded", "when"], sort=False):
        above, best = own[(own["p_holm"] < _ALPHA) & (own["t"] > 0)], own.nlargest(1, "auc").iloc[0]
        size = with_interval(best["auc"], best["ci_low"], best["ci_high"])
        layers = _listed(list(above["layer"])) or "no layer"
        sentences.append(f"{decoded} {when} beat the baseline in {layers}, and peaked in {best['layer']} at {size}.")
    return " ".join(sentences)


def _size(row: Any) -> str:
    low, high = sorted(np.sign(row.effect) * np.array([row.ci_low, row.ci_high]))
    return with_interval(abs(row.effect), low, high, ".3f")


def _lesion_finding(effects: pd.DataFrame) -> str:
    layer = effects["network"][effects["measure"] == "auc"].drop_duplicates().tail(1)
    decoded = effects["network"].isin(layer) & (effects["folds"] == "list") & (effects["phase"] == "recall")
    labels = effects["measure"].map({"recall_rate": "recall"} | _CLUSTERING)
    labels = labels.mask(
        decoded, effects["model"].map({"content": "category decoding", "context": "position decoding"})
    )
    rows = effects.assign(label=labels).dropna(subset="label")
    rows["sized"] = [f"{row.label} by {_size(row)}" for row in rows.itertuples()]
    greatest = {name.partition("-")[0]: name for name in effects.loc[effects["versus"] == INTACT, "condition"]}
    tested = rows[rows["condition"].isin(greatest.values()) & (rows["versus"] == INTACT)]
    tested = tested.assign(changed=holm(tested["p"].to_numpy()) < _ALPHA)
    sentences = [f"The effects of lesions are corrected for {tested['p'].count()} tests."]
    for pathway, name in greatest.items():
        own = tested[tested["condition"] == name]
        changed, said = own["changed"], own["sized"].where(own["changed"], own["label"])
        verdicts = {
            "lowered": changed & (own["effect"] < 0),
            "raised": changed & (own["effect"] > 0),
            "did not reliably change": ~changed,
        }
        clauses = [f"{verb} {_listed(list(said[which]))}" for verb, which in verdicts.items() if which.any()]
        sentences.append(f"Cutting {name.partition('-')[2]}% of the {pathway} pathway {'; it '.join(clauses)}.")
    direct = rows[rows["condition"].isin(greatest.values()) & rows["versus"].isin(greatest.values())]
    if len(direct):
        # Positive where the semantic lesion leaves less of the measure than the context lesion does.
        sign = direct["effect"].where(direct["condition"].str.startswith("context"), -direct["effect"])
        pairs = {"clustering": ("temporal_excess", "category_excess"), "decoding": ("auccontext", "auccontent")}
        # A dissociation needs both of its tests to pass, so only the kinds of dissociation count as several.
        reliable = direct["p"] < _ALPHA / (1 + decoded.any())
        sign = sign.where(reliable, 0).set_axis(direct["measure"] + direct["model"])
        apart = {what: sign[a] < 0 < sign[b] for what, (a, b) in pairs.items() if a in sign and b in sign}
        for verdict, wanted in (("come apart", True), ("do not come apart reliably", False)):
            if kinds := _listed([what for what in apart if apart[what] == wanted]):
                sentences.append(f"Compared directly, the two lesions {verdict} in {kinds}.")
    return " ".join(sentences + [f"Decoding here is from {name}, before recall." for name in layer if decoded.any()])


def methods(tables: Tables, settings: Mapping[str, Any]) -> str:
    circuit, electrodes, models = (settings[group] for group in ("circuit", "electrodes", "models"))
    text = (
        f"We ran {simulated_subjects(tables['recall']['subject'].nunique())} with Episodica, each a hippocampus "
        "after Zheng et al. (2022), changed to learn in one showing. Its entorhinal input had 7 pools of 49 units "
        "with 10 active: two for a word's form, two for its features (its category's, but for "
        f"{circuit['category_flips']} units a "
        f"pool) and three for context, in which {circuit['drift']} units a pool changed with each item and of which "
        f"{circuit['onset_pools']} restarted with each list and recall period. It studied {settings['lists']} "
        f"lists laid out as in Kragel et al. (2021), each followed by {settings['distractors']} distractors and "
        f"{settings['attempts']} attempts at recall, and kept {circuit['retention']:.0%} of its learning from one list "
        f"to the next. A word was said if its form had a cosine of {circuit['threshold']:g} or more with ECout's; the "
        "features and context in ECout were then the next cue. CA3 was noisy, and its recently active units were "
        "fatigued. Recall was scored as people's is, with adjusted scores against "
        f"{settings['scoring']['permutations']:,} random sequences."
    )
    text += variation_methods(settings["between_subjects"])
    if circuit["changes"]:
        text += f" Parameters changed from the defaults: {spelt_out(circuit['changes'])}."
    if settings["layers"]:
        text += (
            f" The units of each recorded layer ({', '.join(settings['layers'])}) were summed at random into "
            f"{electrodes['sites']} sites of {electrodes['channels']} channels, and decoded with the ridge encoding "
            f"models of Kragel et al. (2021), as patients are: {models['position_coding']} position coding, "
            f"{models['outer_folds']} outer folds, {models['draws']} draws of {models['sites_per_draw']} sites, and a "
            f"baseline from {models['permutations']} permutations of whole blocks of labels. The t tests against it "
            "had Holm's correction."
        )
    if settings["lesions"]:
        when = (
            "at study and in recall" if settings["lesion_during"] == "both" else f"in {settings['lesion_during']} only"
        )
        text += (
            f" A lesion cut a random share of one pathway's fibres into ECin, {when}. Each lesioned network was a copy "
            "of the intact one, with the same lists, contexts and noise, and was compared with it by paired t tests. "
            "Those of each pathway's greatest lesion had Holm's correction."
        )
    return text
