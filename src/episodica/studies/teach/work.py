"""The TEACH simulation: how retrieval practice and sleep change memory for what was not practised."""

import numpy as np
import pandas as pd

from episodica.report.published import published
from episodica.runs import Results, Run
from episodica.stats.anova import anova
from episodica.stats.small_sample import holm
from episodica.studies.subjects import memory_for, stack, subject_seed, t_tests
from episodica.studies.teach.design import CELL, SCENE_SETS
from episodica.studies.teach.findings import teach_summary
from episodica.studies.teach.inside import look_inside
from episodica.studies.teach.page import teach_page
from episodica.studies.teach.settings import TeachSettings

_FACTORS = ["distance", "relatedness", "delay"]
_MEASURES = ["hit_rate", "false_alarm_rate", "dprime"]


def simulate_subject(settings: TeachSettings, run: int) -> dict[str, pd.DataFrame]:
    protocol = settings.protocol()
    subject = protocol.subject(subject_seed(settings.seed, run))
    outputs = protocol.outputs(subject)
    scores = outputs.tables["scores"]
    item_type = scores["role"].where(scores["branch"] == "practised", scores["branch"])
    scores = scores.assign(delay=scores["test"], item_type=item_type.mask(item_type == "half", scores["scene_set"]))
    # The order in which branches run depends on what they share, so give the rows one of their own.
    scores = scores.sort_values([*CELL, "item_type"], ascending=[False, True, True, False, False], kind="stable")
    tables = {"scores": scores[[*CELL, "item_type", "item", *_MEASURES]]}
    tables |= look_inside(subject, outputs) if settings.full else {}
    return {name: table.assign(run=run)[["run", *table.columns]] for name, table in tables.items()}


def subject_effects(scores: pd.DataFrame) -> pd.DataFrame:
    """Return each subject's nontarget minus control, by the published contrast and by two checks on it."""
    scores = scores.assign(corrected=scores["hit_rate"] - scores["false_alarm_rate"])
    means = scores.pivot_table(["dprime", "corrected"], ["run", *CELL], "item_type", sort=False)
    effects = {
        "effect": means["dprime", "nontarget"] - means["dprime", "control"],
        "against_matched_control": means["dprime", "nontarget"] - means["dprime", "matched_control"],
        "in_hits_minus_false_alarms": means["corrected", "nontarget"] - means["corrected", "control"],
    }
    return pd.DataFrame(effects)


def within_network(scores: pd.DataFrame) -> pd.DataFrame:
    """Return what practising half the scenes does to their nontargets and to the others', and the difference."""
    items = scores[scores["model"] == "teach"].pivot_table("dprime", ["run", *CELL, "item"], "item_type")
    change = items[list(SCENE_SETS)].sub(items["control"], axis=0).groupby(["run", *CELL]).mean()
    return change.assign(within_network=change["practised_scene"] - change["unpractised_scene"])


def anovas(effects: pd.DataFrame) -> pd.DataFrame:
    """Return the ANOVA of the effects, fully repeated and, as published, with sleep taken as between subjects."""
    tables = []
    for model, table in effects.reset_index().groupby("model", sort=False):
        within = [factor for factor in _FACTORS[:2] if table[factor].nunique() > 1]
        designs = {"repeated": ([*within, "delay"], []), "sleep-between": (within, ["delay"])}
        for design, factors in designs.items():
            result = anova(table, "effect", "run", *factors)
            tables.append(result.assign(model=model, design=design)[["model", "design", *result.columns]])
    return stack(tables)


def model_comparisons(effects: pd.Series) -> pd.DataFrame:
    """Return TEACH's effect after sleep minus that of each other model, tested within subjects."""
    by_model = effects.xs("sleep", level="delay").unstack("model")
    differences = by_model.drop(columns="teach").rsub(by_model["teach"], axis=0).stack(future_stack=True)
    tests = t_tests(differences, CELL[:3], mean="difference").sort_values(CELL[:3], ignore_index=True)
    return tests.assign(p_holm=holm(tests["p"].to_numpy()))


def analyse(scores: pd.DataFrame, full: bool) -> dict[str, pd.DataFrame]:
    each = subject_effects(scores).join(within_network(scores)) if full else subject_effects(scores)
    effects = t_tests(each["effect"], CELL).merge(published("teach"), how="left", on=CELL)
    effects["published_sign"] = (np.sign(effects["published_t"]) * effects.pop("sign_known")).replace(0, np.nan)
    checks = each.drop(columns="effect").rename_axis(columns="check").stack(future_stack=True).dropna()
    tables = {
        "subject_effects": each.reset_index(),
        "effects": effects.astype({"published_sign": "Int64"}),
        "checks": t_tests(checks, ["check", *CELL]).sort_values("check", kind="stable", ignore_index=True),
        "anova": anovas(each),
    }
    if full and scores["model"].nunique() > 1:
        tables["model_comparisons"] = model_comparisons(each["effect"])
    return tables


def work(run: Run, settings: TeachSettings) -> Results:
    network = settings.protocol().network
    tasks = {f"subject {number}": (settings, number) for number in range(settings.runs)}
    subjects = list(run.map(simulate_subject, tasks, memory=memory_for(network, copies=4 + settings.full)).values())
    tables = {name: stack(subject[name] for subject in subjects) for name in subjects[0]}
    tables |= analyse(tables["scores"], settings.full)
    described = settings.model_dump() | {"units": sum(layer.size for layer in network.layers)}
    usual = TeachSettings(full=settings.full)
    changed = {name: value for name, value in settings if value != getattr(usual, name)}
    return run.finish(tables, summary=teach_summary(tables), page=lambda: teach_page(tables, described, changed))
