"""The opening of the preset's report: how well, where and when, and then what the tests allow us to claim."""

import math
from collections.abc import Callable, Sequence

import pandas as pd

from episodica.decoding.embeddings import ONE_HOT
from episodica.recall.exclusions import counted, losses
from episodica.report.decoding import DECODED, place_name, select, spans
from episodica.report.intervals import mean_and_interval
from episodica.report.page import Tables, format_p
from episodica.studies.decode.settings import DecodeSettings

MOST_REGIONS = 6


def decode_finding(tables: Tables, settings: DecodeSettings, notes: Sequence[str] = ()) -> str:
    """Return the result of the controlled analysis, under folds over lists, in a few plain paragraphs."""
    n = int(tables["subjects"]["included"].sum())
    counts = [f"{n} of {len(tables['subjects'])} patients could be decoded.", losses(tables["exclusions"]), *notes]
    paragraphs = [counts]
    if n:
        too_few = _too_few(tables, settings.group.alpha)
        claims = [] if too_few else _claims(tables, n, settings)
        content = "content" in set(tables["encoding"]["model"])
        counts += [f"Content model: {predictors(settings)}."] * content
        if {"PM", "AT"} <= set(tables["encoding"]["network"]):
            counts.insert(1, "PM is the posterior medial network, and AT the anterior temporal one.")
        paragraphs = [[too_few], *([sentence] for sentence in _sizes(tables, settings)), claims, counts]
    return "\n\n".join(filter(None, (" ".join(filter(None, sentences)) for sentences in paragraphs)))


def main_regions(encoding: pd.DataFrame) -> list[str]:
    """Return the regions that the report shows: those with most patients, and then most sites."""
    cover = encoding.groupby("network", sort=False).agg(n=("subject", "nunique"), sites=("n_sites", "sum"))
    chosen = cover.sort_values(["n", "sites"], ascending=False, kind="stable").index[:MOST_REGIONS]
    return [name for name in cover.index if name in chosen]


def predictors(settings: DecodeSettings) -> str:
    if str(settings.embeddings).lower() == ONE_HOT:
        return "one-hot categories, with no word vectors"
    return f"each category's mean word vector from {settings.embeddings}"


def _too_few(tables: Tables, alpha: float) -> str:
    """Say so if no test by signs could pass the correction, even with every patient above chance."""
    phases = [select(tables[name], folds="list") for name in ("encoding", "reinstatement")]
    n_tests = sum(rows.groupby(["network", "model"]).ngroups for rows in phases)
    n = int(phases[0].groupby("network")["subject"].nunique().max())
    tests = select(tables["group"].dropna(subset="p_holm"), folds="list")
    n_made = tests.groupby(["test", "network", "model"]).ngroups
    if n_made and n_made / 2**n < alpha:
        return ""
    needed = math.floor(math.log2((n_made or n_tests) / alpha)) + 1
    return (
        f"Too few patients to test: {counted(n, 'patient')} cannot pass a correction over "
        f"{counted(n_made or n_tests, 'test')}, which takes at least {needed}. So these AUCs are not tested across "
        "patients; each patient's own p is in encoding.csv."
    )


def _sizes(tables: Tables, settings: DecodeSettings) -> list[str]:
    study, recall = (select(tables[name], folds="list") for name in ("encoding", "reinstatement"))
    many = study["network"].nunique() > MOST_REGIONS
    if many:
        study, recall = (rows[rows["network"].isin(main_regions(study))] for rows in (study, recall))
    several = study["subject"].nunique() > 1

    def by_model(rows: pd.DataFrame, size: Callable[[pd.DataFrame], str]) -> str:
        return "; ".join(
            f"{DECODED[model].lower()} " + ", ".join(size(own) for _, own in both.groupby("network", sort=False))
            for model, both in rows.groupby("model")
        )

    def at_study(rows: pd.DataFrame) -> str:
        return f"{mean_and_interval(rows['auc'])} in {place_name(rows['network'].iloc[0])}"

    def with_peak(rows: pd.DataFrame) -> str:
        course, size = rows.groupby("time_ms")["auc"].mean(), mean_and_interval(rows.groupby("subject")["auc"].mean())
        peak = f"peak {course.max():.2f} at {course.idxmax():g} ms"
        return f"{size} in {place_name(rows['network'].iloc[0])} ({peak})"

    (start, end), (first, last) = settings.power.encoding_ms, settings.power.recall_ms
    return [
        f"At study ({start} to {end} ms after the word), the {'mean ' * several}area under the ROC curve (AUC; "
        f"chance is 0.5) was: {by_model(study, at_study)}."
        + many
        * f" These are the {MOST_REGIONS} best covered regions; the tables have all.",
        f"Before recall ({first} to {last} ms from speech), mean AUC: {by_model(recall, with_peak)}."
        if len(recall)
        else "Before recall, nothing could be decoded: there were too few usable recalls.",
    ]


def _claims(tables: Tables, n: int, settings: DecodeSettings) -> list[str]:
    tests, alpha = tables["group"].dropna(subset="p_holm"), settings.group.alpha
    tests = tests.assign(above=(tests["p_holm"] < alpha) & (tests["time_ms"].isna() | (tests["t"] > 0)))
    found = tests.groupby(["folds", "test", "network", "model"])["above"].any()
    sentences = []
    for model, rows in select(tests, folds="list").groupby("model"):
        decoded = select(tables["reinstatement"], model=model, folds="list")["subject"].nunique()
        if decoded > 1 and not rows["above"].any():
            sentences.append(f"{DECODED[model]} was not reliably above chance in any network.")
        else:
            study, recall = (_where(select(rows, test=f"{phase}_vs_chance")) for phase in ("encoding", "reinstatement"))
            before = f"before recall {recall}" if decoded > 1 else "could not be tested before recall"
            sentences.append(f"{DECODED[model]} was above chance at study {study}, and {before}.")
        if decoded < n:
            sentences.append(f"{decoded} of {n} patients had enough usable recalls for it.")
    n_tests = len(found["list"])
    tail = "two-sided" if settings.group.tfce_tail == "two-sided" else "one-sided"
    sentences.append(
        f"Tests against chance are one-sided at study and {tail} before recall. These claims are corrected over all "
        f"{n_tests} tests of networks, models and phases (Holm)."
    )
    if (found["word"] & ~found["list"].reindex(found["word"].index, fill_value=False)).any():
        sentences.append(
            "The published analysis finds more, but drift and the echo of the last word spoken can fool it."
        )
    return sentences


def _where(tests: pd.DataFrame) -> str:
    """Name the networks that are above chance in one phase: with their p at study, or their times before recall."""
    named = []
    for network, rows in tests.groupby("network", sort=False):
        if rows["time_ms"].isna().all():
            details = [format_p(row.p_holm) for row in rows.itertuples() if row.above]
        else:
            details = [f"{start:g} to {end:g} ms" for start, end in spans(rows, rows["above"])]
        if details:
            named.append(f"{network} ({', '.join(details)})")
    return f"in {' and '.join(named) or 'no network'}"
