"""The TEACH simulation: how retrieval practice and sleep change memory for what was not practised."""

from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import model_validator

from episodica.circuits.protocol import Protocol
from episodica.circuits.teach import Circuit
from episodica.circuits.teach_design import TeachDesign
from episodica.report.teach import CELL, teach_page, teach_summary
from episodica.runs import Results, Run, Scheduler
from episodica.settings import Config, Runs, Seed, resolve
from episodica.stats.anova import anova
from episodica.studies.published import published
from episodica.studies.subjects import memory_for, stack, subject_seed, t_tests

PAPER_TEXT = {
    "cortex_inputs": "words",
    "cortex_learns_in_study": True,
    "semantic_to_output": True,
    "letter_to_hippocampus": True,
    "pretrain_letters": True,
    "context_inhibits_semantics": True,
    "unrelated_filler": True,
    "far_study_order": "blocked",
    "item_units": 10,
    "context_units": (10, 10),
    "random_contexts": True,
    "hippocampus": "theremin",
}
AUTHORS_CODE = {
    "far_study_order": "alternating",
    "item_units": 9,
    "sleep_mossy": 1.0,
    "extra_sleep_epochs": 7,
    "postpone_practice_updates": True,
}
_PRESETS: dict[str, dict[str, Any]] = {"default": {}, "paper-text": PAPER_TEXT, "authors-code": AUTHORS_CODE}
_FACTORS = ["distance", "relatedness", "delay"]
_MEASURES = ["hit_rate", "false_alarm_rate", "dprime"]


class TeachSettings(Circuit, TeachDesign):
    """The settings of `episodica teach`."""

    runs: Runs = 20
    """Simulated subjects. Each has its own patterns, connections and weights, the same in all of its conditions."""
    seed: Seed = 0
    """The seed of everything random."""
    size: Literal["paper", "small"] = "paper"
    """15,668 units, or 6,718 for a first look."""
    preset: Literal["default", "paper-text", "authors-code"] = "default"
    """Follow the article, or the authors' program, wherever the two differ. Other settings win over the preset."""

    @model_validator(mode="after")
    def _apply_preset(self) -> Self:
        # The preset's values are not marked as set, so a copy with another preset does not keep them.
        self.__dict__.update({k: v for k, v in _PRESETS[self.preset].items() if k not in self.model_fields_set})
        self.__dict__["random_contexts"] &= not self.context_overlap
        return self

    def protocol(self) -> Protocol:
        return Protocol(self.stages(), self.pairs(), self.size, circuit=self, coding=self)


def simulate_subject(settings: TeachSettings, run: int) -> pd.DataFrame:
    scores = settings.protocol().subject(subject_seed(settings.seed, run)).scores()
    item_type = scores["role"].where(scores["branch"] == "practised", scores["branch"])
    scores = scores.assign(run=run, delay=scores["test"], item_type=item_type)
    # The order in which branches run depends on what they share, so give the rows one of their own.
    scores = scores.sort_values([*CELL, "item_type"], ascending=[False, True, True, False, False], kind="stable")
    return scores[["run", *CELL, "item_type", "item", *_MEASURES]]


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


def run_teach(
    config: Config = None,
    *,
    out: Path | str | None = None,
    workers: int | None = None,
    scheduler: Scheduler = None,
    **settings: Any,
) -> Results:
    """Simulate TEACH, and return the tables `scores`, `subject_effects`, `effects`, `checks` and `anova`.

    `config` is a TOML file, a mapping or `TeachSettings`; keywords, such as ``runs=4, size="small"``, win over it.
    """
    resolved = resolve(TeachSettings, config, **settings)
    network = resolved.protocol().network
    with Run("teach", resolved, out=out, workers=workers, scheduler=scheduler) as run:
        tasks = {f"subject {number}": (resolved, number) for number in range(resolved.runs)}
        scores = stack(run.map(simulate_subject, tasks, memory=memory_for(network, copies=4)).values())
        each = subject_effects(scores)
        effects = t_tests(each["effect"], CELL).merge(published("teach"), how="left", on=CELL)
        effects["published_sign"] = (np.sign(effects["published_t"]) * effects.pop("sign_known")).replace(0, np.nan)
        checks = each.drop(columns="effect").rename_axis(columns="check").stack().dropna()
        tables = {
            "scores": scores,
            "subject_effects": each.reset_index(),
            "effects": effects.astype({"published_sign": "Int64"}),
            "checks": t_tests(checks, ["check", *CELL]).sort_values("check", kind="stable", ignore_index=True),
            "anova": anovas(each),
        }
        described = resolved.model_dump() | {"units": sum(layer.size for layer in network.layers)}
        changed = {name: value for name, value in resolved if value != getattr(TeachSettings(), name)}
        return run.finish(tables, summary=teach_summary(tables), page=lambda: teach_page(tables, described, changed))
