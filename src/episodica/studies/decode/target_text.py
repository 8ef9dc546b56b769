"""What the report on a target says in words: its finding, and its methods."""

import math
from collections.abc import Iterator, Sequence

import pandas as pd

from episodica.decoding.targets import ACROSS, RETRIEVAL, STUDY
from episodica.recall.exclusions import counted, losses
from episodica.report.decoding import place_name, select, spans
from episodica.report.intervals import mean_and_interval
from episodica.report.page import Tables, format_p
from episodica.report.targets import PHASES, claims, fewest_subjects, peak_pattern
from episodica.studies.decode.settings import DecodeSettings

_MOST_REGIONS, _MOST_SPANS, _MOST_SITES = 3, 3, 3


def target_finding(tables: Tables, settings: DecodeSettings, notes: Sequence[str] = ()) -> str:
    """Return the sizes, places and times of what was found, for each phase."""
    design, lost = tables["design"], " ".join(filter(None, [losses(tables["exclusions"]), *notes]))
    if design.empty:
        return f"Nobody could be decoded. {lost}".strip()
    n, alpha = len(design), settings.group.alpha
    fewest, tests = fewest_subjects(tables, alpha), claims(tables, alpha)
    paragraphs = []
    if n < fewest:
        own = "The p values are this person's own" if n == 1 else "The tables have each person's own p values"
        paragraphs.append(
            f"{counted(n, 'subject')} {'is' if n == 1 else 'are'} too few to test across people, which takes {fewest}. "
            + f"{own}, from permuted labels." * bool(settings.analyses.permutations)
        )
    first = design.iloc[0]
    kind = "a number" if not first["classes"] else first["classes"] if len(first["classes"]) < 40 else "a label"
    controlled = f", controlled for {first['controls']}" * bool(first["controls"])
    paragraphs.append(
        f"Decoding {first['target']} ({kind}){controlled}, in {design['n_trials'].sum():,} trials of "
        f"{counted(n, 'subject')}. Accuracy is the area under the ROC curve (AUC), and chance is 0.5."
    )
    for phase, name in PHASES.items():
        if len(rows := tests[(tests["phase"] == phase) & (tests["test"] != "similarity")]):
            heading = f"{name}. " * (tests["phase"].nunique() > 1)
            paragraphs.append(heading + " ".join(_by_region(rows, tables if phase == STUDY else None)))
    if len(alike := select(tests, test="similarity").nlargest(_MOST_REGIONS, "estimate")):
        sizes = tables["similarity"].groupby("region")["difference"].agg(mean_and_interval, ".3f")
        leads = [f"{sizes[row.region]} in {place_name(row.region)}{_p(row.p_corrected)}" for row in alike.itertuples()]
        paragraphs.append(f"Similarity to the item's own study, less that to others (Fisher's z): {'; '.join(leads)}.")
    sides = ""
    if tests["p_corrected"].notna().any():
        two_sided = n > 1 and settings.group.tfce_tail == "two-sided" and len(tables["timecourse"])
        sides = "Tests of times are two-sided, and the others one-sided" if two_sided else "All tests are one-sided"
        sides += ". Each p is corrected over times and regions."
    trials = tables["exclusions"].query("what in ['epochs', 'trials', 'channels']").groupby("what")["count"].sum()
    dropped = " and ".join(counted(count, str(what)[:-1]) for what, count in trials.items())
    paragraphs.append(" ".join(filter(None, [sides, f"Not used: {dropped} (exclusions.csv)." * bool(dropped), lost])))
    return "\n\n".join(filter(None, map(str.strip, paragraphs)))


def _by_region(tests: pd.DataFrame, tables: Tables | None) -> Iterator[str]:
    ranked = tests.groupby("region")["estimate"].max().sort_values(ascending=False, kind="stable").index
    for region in ranked[:_MOST_REGIONS]:
        course, parts = select(tests, region=region, test="timecourse"), []
        if len(course):
            peak = course.loc[course["estimate"].idxmax()]
            parts.append(f"the AUC peaks at {peak['estimate']:.3f} at {peak['time_ms']:.0f} ms")
            if course["above"].any():
                parts.append(f"is above chance {_spans(course)}{_p(course['p_corrected'][course['above']].min())}")
            elif course["p_corrected"].notna().any():
                parts.append("is not reliably above chance at any one time")
            elif course["phase"].iloc[0] == RETRIEVAL:
                parts[-1] += " (not tested)"
        for row in select(tests, region=region, test="overall").itertuples():
            each = select(tables["encoding"], network=region)["auc"] if tables else [row.estimate]
            size = f"{mean_and_interval(each, '.3f')} over the whole window{_p(row.p_corrected)}"
            parts.append(f"{'the AUC ' * (not parts)}is {size}")
        listed = ". It ".join(parts)
        yield f"In {place_name(region)}, {listed}."
        if tables and len(tables["design"]) == 1 and select(tests, region=region)["above"].any():
            pattern = peak_pattern(tables, region)
            strongest = pattern["pattern"].abs().groupby(pattern["site"]).max().nlargest(_MOST_SITES).index
            yield f"The effect is strongest at {', '.join(strongest)}."
    if len(ranked) > _MOST_REGIONS:
        yield f"The report has {counted(len(ranked) - _MOST_REGIONS, 'more region')}."


def _p(p: float) -> str:
    return "" if math.isnan(p) else f" ({format_p(p)})"


def _spans(course: pd.DataFrame) -> str:
    found = spans(course, course["above"])
    longest = sorted(sorted(found, key=lambda span: span[0] - span[1])[:_MOST_SPANS])
    named = [f"from {start:.0f} to {end:.0f} ms" if end > start else f"at {start:.0f} ms" for start, end in longest]
    named += ["at other times"] * (len(found) > len(longest))
    return " and ".join(filter(None, [", ".join(named[:-1]), named[-1]]))


def target_methods(tables: Tables, settings: DecodeSettings) -> str:
    """Return the paragraph on decoding and its tests."""
    first, chosen, group = tables["design"].iloc[0], settings.analyses, settings.group
    penalty = f"{chosen.penalty:g}" if chosen.penalty else "set by oracle approximating shrinkage"
    ordered = "the share of pairs of trials that the decoder put in the right order"
    design = tables["design"]
    sentences = [
        f"We analysed {design['n_trials'].sum():,} trials from {counted(len(design), 'subject')}, with a median of "
        f"{design['n_sites'].median():g} sites each.",
        f"A ridge regression predicted {first['target']} from the z-scored features of each region, with a penalty "
        f"{'of ' * bool(chosen.penalty)}{penalty}. Up to {chosen.folds} folds held out whole groups "
        f"({first['groups']}). Means, scales, penalties and controls came from the training trials alone.",
        f"The effect of {first['controls']} was regressed out of each feature." * bool(first["controls"]),
        f"The area under the ROC curve (AUC) is {ordered}, among those of one held-out {first['compared_within']}; "
        f"several classes were each taken against the rest. The whole window was {first['from_ms']:.0f} to "
        f"{first['to_ms']:.0f} ms, averaged in {counted(first['window_bins'], 'bin')}.",
        f"One person's p values are one-sided. They come from {chosen.permutations} refits with the labels changed a "
        "group at a time, and are corrected over times and regions by the maximum AUC." * bool(chosen.permutations),
        f"Across subjects, the overall AUC had a one-sided {group.encoding_test} test, time courses had threshold-free "
        f"cluster enhancement (Smith and Nichols 2009; {group.tfce_permutations:,} sign flips, "
        f"{group.tfce_tail.replace('greater', 'one-sided')}), and generalisation a one-sided test by the maximum t."
        * bool(len(tables["group"])),
        "Other p values were corrected over regions by Holm's method." * (tables["encoding"]["network"].nunique() > 1),
        "Activation patterns are each feature's correlation with the decoder's output (Haufe et al. 2014), times "
        "that of the output with the target.",
        "A retrieval was decoded by the fold that had not seen its list. In free recall, a label was decoded only for "
        "the first word of its class in a recall period, and a number after regressing out the words said before and "
        "the time in that period." * bool((tables["timecourse"]["phase"] == ACROSS).any()),
        "Similarity was the correlation of a retrieval's mean features with those of each item of its list that had "
        "not been said yet. The same item's lead was estimated beside study position, the time between the events, "
        "later recall and nearness to the last two words said. One person's p is one-sided, from flipping the signs "
        "of whole lists." * bool(len(tables["similarity"])),
    ]
    return " ".join(filter(None, sentences))
