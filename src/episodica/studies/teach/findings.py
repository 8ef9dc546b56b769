"""What the TEACH simulation found, in words."""

from typing import Any

import numpy as np
import pandas as pd

from episodica.report.page import Tables, with_interval
from episodica.report.synthetic import simulated_subjects
from episodica.studies.teach.design import CELL

_WHEN = {"wake": "before sleep", "sleep": "after sleep"}
_CHECKS = {
    "in_hits_minus_false_alarms": "In hits minus false alarms",
    "against_matched_control": "Against a control that had the same replay",
    "within_network": "Against unpractised scenes in the same network, the control that people had",
}


def main_model(tables: Tables) -> str:
    models = list(tables["effects"]["model"])
    return "teach" if "teach" in models else str(models[0])


def _size(row: Any, value: str = "effect") -> str:
    return with_interval(getattr(row, value), row.ci_low, row.ci_high, "+.2f")


def _effects(effects: pd.DataFrame) -> str:
    lines = []
    for (distance, relatedness), rows in effects.groupby(CELL[1:3]):
        sizes = " and ".join(f"{_size(row)} {_WHEN[str(row.delay)]}" for row in rows.itertuples())
        lines.append(f"{str(distance).capitalize()}, {relatedness} words: {sizes}.")
    return " ".join(lines)


def _survivors(effects: pd.DataFrame, checks: pd.DataFrame) -> str:
    """Say which of the clear effects keep their sign, at p < .05, under each check."""
    both, lines = checks.merge(effects[effects["p"] < 0.05], on=CELL, suffixes=("", "_published")), []
    for check, opening in _CHECKS.items():
        if (own := both[both["check"] == check]).empty:
            continue
        lost = own[~((own["p"] < 0.05) & (np.sign(own["effect"]) == np.sign(own["effect_published"])))]
        gone = "; ".join(
            f"{row.distance}, {row.relatedness} {_WHEN[str(row.delay)]}, {_size(row)}" for row in lost.itertuples()
        )
        which = "clear effect" + " after sleep" * (check == "against_matched_control")
        lines.append(f"{opening}, every {which} holds" + (f" except: {gone}." if gone else "."))
        if len(lost) == len(own):
            lines[-1] = f"{opening}, no {which} holds: {gone}."
    return " ".join(lines)


def finding(tables: Tables) -> str:
    model, count = main_model(tables), tables["scores"]["run"].nunique()
    effects = tables["effects"][tables["effects"]["model"] == model]
    text = f"In {simulated_subjects(count)}, none left out, practising one word of a scene changed recall of its other "
    text += f"word by these amounts of d′ (model {model}). Above 0 it helped, and below 0 it caused forgetting. "
    paragraphs = [text + _effects(effects)]
    paragraphs.append(_survivors(effects, tables["checks"]) if count > 1 else "One subject gives no interval or test.")
    if "model_comparisons" in tables:
        key = tables["model_comparisons"].query("distance == 'far' and relatedness == 'related'")
        if sizes := ", ".join(f"{row.model} by {_size(row, 'difference')}" for row in key.itertuples()):
            paragraphs.append(f"For far, related words after sleep, TEACH's effect differed from that of {sizes}.")
    return "\n\n".join(filter(None, paragraphs))


def teach_summary(tables: Tables) -> str:
    shown = tables["effects"][[*CELL, "effect", "ci_low", "ci_high", "t"]].dropna(axis=1, how="all")
    return f"{shown.to_string(index=False, float_format='{:+.2f}'.format, na_rep='')}\n{finding(tables)}"
