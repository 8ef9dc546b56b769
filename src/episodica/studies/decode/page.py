"""The report of `episodica decode`."""

from collections.abc import Mapping, Sequence

import pandas as pd

from episodica.arrays import FloatArray
from episodica.decoding.embeddings import ONE_HOT
from episodica.recall.exclusions import losses
from episodica.report.citations import GLASSER, KRAGEL, TFCE
from episodica.report.decoding import DECODED, add_encoding, add_reinstatement, network_colours, select, spans
from episodica.report.page import Page, Tables, format_p
from episodica.report.recall import add_exclusions
from episodica.studies.decode import figures
from episodica.studies.decode.settings import DecodeSettings


def decode_finding(tables: Tables, settings: DecodeSettings, notes: Sequence[str] = ()) -> str:
    """Return the result of the controlled analysis, under folds over lists, in a few plain sentences."""
    n = int(tables["subjects"]["included"].sum())
    sentences = [f"{n} of {len(tables['subjects'])} patients could be decoded.", losses(tables["exclusions"]), *notes]
    if n:
        sentences += _claims(tables, n, settings.group.alpha)
        sentences.append(f"Content model: {_predictors(settings)}.")
    return " ".join(filter(None, sentences))


def _claims(tables: Tables, n: int, alpha: float) -> list[str]:
    tests = tables["group"].dropna(subset="p_holm")
    if tests.empty:
        return ["Group tests need at least two."]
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
    sentences.append(f"These claims are corrected over all {n_tests} tests of networks, models and phases (Holm).")
    if n_tests / 2**n >= alpha:
        sentences.append(f"But {n} patients are too few for any test by signs to survive that.")
    if (found["word"] & ~found["list"].reindex(found["word"].index, fill_value=False)).any():
        sentences.append(
            "The published analysis finds more, but drift and the echo of the last word spoken can fool it."
        )
    return sentences


def _where(tests: pd.DataFrame) -> str:
    """Name the networks that are above chance in one phase: with their AUC at study, or their times before recall."""
    named = []
    for network, rows in tests.groupby("network", sort=False):
        if rows["time_ms"].isna().all():
            details = [
                f"AUC {0.5 + row.estimate:.3f}, {format_p(row.p_holm)}" for row in rows.itertuples() if row.above
            ]
        else:
            details = [f"{start:g} to {end:g} ms" for start, end in spans(rows, rows["above"])]
        if details:
            named.append(f"{network} ({', '.join(details)})")
    return f"in {' and '.join(named) or 'no network'}"


def decode_page(
    tables: Tables, settings: DecodeSettings, finding: str, cortex: FloatArray, networks: Mapping[str, FloatArray]
) -> Page:
    """Return the report. `cortex` and `networks` are vertices in MNI millimetres."""
    subjects, group, alpha = tables["subjects"], tables["group"], settings.group.alpha
    methods = f"{_signal_methods(settings)}\n\n{_model_methods(settings)}"
    page = Page("Content and context in cortical networks", finding, methods, [KRAGEL, GLASSER, TFCE])
    colours = network_colours(networks)

    if len(tables["encoding"]):
        page.section(
            "Decoding at study",
            "Folds over whole lists are the result to report. The published folds over words leave a word's "
            "list-mates in the training set, so slow drift alone can lift them above 0.5. Their permutation baseline "
            "rises with anything that list-mates share.",
        )
        add_encoding(page, tables["encoding"], colours)
        _add_encoding_tests(page, group)
    if len(tables["reinstatement"]):
        page.section(
            "Reinstatement before recall",
            "The left column is the result to report. For category it takes only the first recall of each category in "
            "a list, so no echo of an earlier word can carry the label. For position it first removes what the words "
            "said before, and the time in the recall period, explain. The published analysis does neither.",
        )
        add_reinstatement(page, tables["reinstatement"], group, colours, alpha)
        page.text(
            "Wavelets and smoothing spread an effect in time, so the ends of a span are not its onset and offset. "
            "Each bar is corrected over its own times alone, so the summary's spans may be shorter."
        )
        page.section("Brain and behaviour")
        figures.add_behaviour(page, tables["brain_behaviour"], group, colours)

    page.section(
        "Electrodes",
        "The default PM (posterior medial) and AT (anterior temporal) networks are a reconstruction from resting "
        "connectivity, since the paper does not list its areas.",
    )
    figures.add_electrodes(page, tables["pairs"], cortex, networks, colours)
    if len(tables["connectivity"]):
        page.section("Connectivity")
        figures.add_connectivity(page, tables["connectivity"], group, colours, alpha)
    if group["test"].str.startswith("mixed_").any():
        _add_controls(page, group)
    page.section("Patients")
    columns = ["subject", "n_sessions", "n_words", "n_recalls", "n_pairs", "exclusion_reason"]
    page.table(subjects[columns].dropna(axis=1, how="all"), "subjects.csv has them all.", max_rows=15)
    add_exclusions(page, tables["exclusions"])
    return page


def _add_encoding_tests(page: Page, group: pd.DataFrame) -> None:
    rows = group[group["test"].str.startswith("encoding_")].set_index(["model", "folds", "network"])
    if len(rows):
        baseline = rows["test"] == "encoding_vs_baseline"
        table = rows.loc[~baseline, ["n", "estimate", "statistic", "p", "p_holm"]].rename(columns={"statistic": "Z"})
        table["p_against_baseline"] = rows.loc[baseline, "p"]
        page.table(table.reset_index(), "The estimate is the median AUC less 0.5, or the median difference.")


def _add_controls(page: Page, group: pd.DataFrame) -> None:
    page.section(
        "Controls",
        "Under folds over lists. The published mixed model has an intercept per patient and one slope for all, which "
        "makes its p too small where patients differ in slope. The t test of patients' own slopes is the one to trust.",
    )
    names = {"sites": "per pair drawn", "without_suspect": "without epileptic sites"}
    rows = group[group["folds"] == "list"]
    parts = rows["test"].str.extract(r"(?P<method>mixed|slope)_(?P<change>.+)_(?P<phase>encoding|recall)")
    rows = rows.join(parts.replace(names)).set_index(["change", "phase", "model", "network"])
    slope, mixed = rows[rows["method"] == "slope"], rows[rows["method"] == "mixed"]
    table = slope[["n", "estimate", "t", "p"]].assign(**{"χ²(1)": mixed["statistic"], "mixed_p": mixed["p"]})
    table = table.assign(estimate=table["estimate"] * 100).rename(columns={"estimate": "AUC × 100"})
    page.table(table.reset_index(), "The change in AUC for each further pair, or on leaving out epileptic sites.")


def _predictors(settings: DecodeSettings) -> str:
    if str(settings.embeddings).lower() == ONE_HOT:
        return "one-hot categories, with no word vectors"
    return f"each category's mean word vector from {settings.embeddings}"


def _signal_methods(settings: DecodeSettings) -> str:
    networks, power, connectivity = settings.networks, settings.power, settings.connectivity
    frequencies, study, recall = power.frequencies, power.encoding_ms, power.recall_ms
    notch = (
        f"A zero-phase Butterworth band-stop (order {power.notch_order}, {power.notch_width_hz:g} Hz wide) "
        f"removed the mains frequency{' and its harmonics' * (power.notch_harmonics > 1)} for the published "
        "analysis. For all other results, sinusoids fitted at that frequency and its harmonics were subtracted from "
        "each epoch instead. "
    )
    caliper = f" to within {connectivity.caliper_mm:g} mm" * (connectivity.matching == "caliper")
    which = "correct recalls" + " and repeats" * settings.recalls.repeats
    which += " that began a list or a run of one category" * settings.recalls.switches_only
    return (
        f"Bipolar pairs up to {networks.max_pair_mm:g} mm long joined the nearest network "
        f"({', '.join(networks.areas)}; areas of the HCP-MMP1 atlas, Glasser et al. 2016) if their midpoint lay "
        f"within {networks.within_mm:g} mm of its {networks.surface} surface and over {networks.clear_mm:g} "
        f"mm from any other. Patients needed {networks.min_pairs} pairs in each. "
        f"{notch * bool(power.notch_harmonics)}Log Morlet power (wave number {power.cycles:g}; "
        f"{len(frequencies)} frequencies from {min(frequencies):.3g} to {max(frequencies):.3g} Hz) was averaged in "
        f"{power.bin_ms} ms bins from {study[0]} to {study[1]} ms after each word, and from {recall[0]} to "
        f"{recall[1]} ms relative to speech, with mirrored buffers, for {which} with no speech onset in the "
        f"{settings.recalls.quiet_ms} ms before. Power was z-scored within session. Correlations of power within "
        f"and between networks were matched for length{caliper} ({connectivity.draws:,} draws) and tested by the "
        f"maximum t over frequencies ({settings.group.connectivity_permutations:,} sign flips)."
    )


def _model_methods(settings: DecodeSettings) -> str:
    models, group = settings.models, settings.group
    sessions = "an intercept for each session" if models.session_intercepts else "one intercept"
    baseline = f"The baseline is the mean of {models.permutations} refits with whole blocks of labels moved. "
    return (
        f"Following Kragel et al. (2021), each feature had its own ridge regression, with {sessions}, on content "
        f"({_predictors(settings)}) and on context (position, coded as {models.position_coding}; list; session). "
        f"There were {models.outer_folds} outer folds, and {models.inner_folds} inner folds choosing among "
        f"{models.penalties} penalties. Folds held out whole lists, and separately words, as published. Held-out "
        "trials were correlated with each class's predicted pattern, and the softmax probabilities were scored by "
        f"one-against-the-rest AUC, averaged over {models.draws:,} draws of {models.sites_per_draw} pairs. A "
        "recall was decoded by the model that had not seen its word studied. Under folds over lists we added controls "
        "to the published method. Category was decoded only for the first recall of a category in each list, against "
        "such recalls of that session which the category had not preceded. Position was decoded after regressing out "
        "the study positions of the words said before, weighted by their recency, and time and output position in "
        f"recall. {baseline * bool(models.permutations)}"
        f"AUC at study was tested with a {group.encoding_test} test. Time courses were smoothed with a Gaussian of "
        f"{models.smoothing_ms:g} ms FWHM and tested with threshold-free cluster enhancement (Smith and Nichols "
        f"2009; {group.tfce_permutations:,} sign flips, {group.tfce_tail}, family-wise level {group.alpha:g}). "
        "The summary's claims were corrected over networks, models and phases by Holm's method."
    )
