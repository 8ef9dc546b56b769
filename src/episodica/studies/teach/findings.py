"""What the TEACH simulation found, in words."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from episodica.report.page import Tables, with_interval
from episodica.report.synthetic import simulated_subjects
from episodica.studies.teach.design import CELL

_WHEN = {"wake": "before sleep", "sleep": "after sleep"}
_CHECKS = {
    "in_hits_minus_false_alarms": "In hits minus false alarms",
    "against_matched_control": "Against a control that had the same replay in sleep",
    "within_network": "Against people's control, the unpractised scenes in the same network",
}


def main_model(tables: Tables) -> str:
    models = list(tables["effects"]["model"])
    return "teach" if "teach" in models else str(models[0])


def _size(row: Any, value: str = "effect") -> str:
    """Return "+0.61 (+0.58 to +0.64)". The opening says once what the brackets hold."""
    return with_interval(getattr(row, value), row.ci_low, row.ci_high, "+.2f").replace("95% interval ", "")


def _effect(row: Any) -> str:
    verb = (
        "no clear change"
        if row.p >= 0.05 or (np.isnan(row.p) and not row.effect)
        else "a gain"
        if row.effect > 0
        else "forgetting"
    )
    return f"{verb} {_WHEN[row.delay]}, {_size(row)}"


def _listed(rows: pd.DataFrame) -> str:
    return "; ".join(f"{r.distance}, {r.relatedness} {_WHEN[str(r.delay)]}, {_size(r)}" for r in rows.itertuples())


def _survivors(effects: pd.DataFrame, checks: pd.DataFrame) -> Iterator[str]:
    """Say which of the clear effects keep their sign, at p < .05, under each check, and which of those shrink."""
    both = checks.merge(effects[effects["p"] < 0.05], on=CELL, suffixes=("", "_published"))
    for check, own in both[both["check"].isin(_CHECKS)].groupby("check"):
        share = own["effect"] / own["effect_published"]
        holds = (own["p"] < 0.05) & (share > 0)
        gone = _listed(own[~holds])
        smaller = _listed(own[holds & (share < 0.5)]) if check != "in_hits_minus_false_alarms" else ""  # not in d′
        verdict = "the clear effects hold" + ", except for" * bool(gone) if holds.any() else "no clear effect holds"
        shrunk = smaller and f" Less than half is left of: {smaller}."
        yield f"{_CHECKS[str(check)]}, {verdict}{gone and ': '}{gone}.{shrunk}"


def finding(tables: Tables) -> str:
    model, count = main_model(tables), tables["scores"]["run"].nunique()
    effects = tables["effects"][tables["effects"]["model"] == model]
    paragraphs = [
        "What does practising one word of a scene do to the other, studied in the same context (close) or not (far)? "
        f"Sizes are in d′, from {simulated_subjects(count)} of the model {model}, with none left out. "
        + ("Brackets hold 95% intervals." if count > 1 else "One subject gives no interval or test.")
    ]
    for _, rows in effects.groupby(CELL[1:3]):
        name = ", ".join(rows[CELL[1:3]].iloc[0]).capitalize()
        paragraphs.append(f"{name}: {'; '.join(map(_effect, rows.itertuples()))}.")
    paragraphs += _survivors(effects, tables["checks"])
    if "model_comparisons" in tables:
        key = tables["model_comparisons"].query("distance == 'far' and relatedness == 'related'")
        if sizes := "; ".join(f"{row.model}, {_size(row, 'difference')}" for row in key.itertuples()):
            paragraphs.append(f"TEACH's far, related effect after sleep minus that of each other model: {sizes}.")
    return "\n\n".join(paragraphs)


def teach_summary(tables: Tables) -> str:
    shown = tables["effects"][[*CELL, "effect", "ci_low", "ci_high", "t"]].dropna(axis=1, how="all")
    table = shown.to_string(index=False, float_format="{:+.2f}".format, na_rep="")
    return "\n".join([table, *finding(tables).split("\n\n")])
