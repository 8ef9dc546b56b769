"""The report on a BIDS folder: its recordings, and the analysis of Kragel et al."""

import pandas as pd

from episodica.ieeg.atlas import cortex, network_vertices
from episodica.report.decoding import add_encoding, add_reinstatement, in_words, network_colours
from episodica.report.page import Page, Tables
from episodica.studies.decode import figures
from episodica.studies.decode.finding import MOST_REGIONS, main_regions, predictors
from episodica.studies.decode.quality import artefact_methods
from episodica.studies.decode.settings import DecodeSettings


def add_published(page: Page, tables: Tables, settings: DecodeSettings) -> None:
    """Add the sections on the analysis of Kragel et al."""
    group, alpha = tables["group"], settings.group.alpha
    colours = network_colours(settings.networks.areas if settings.by_atlas else main_regions(tables["encoding"]))
    # The bars of differences between many regions could not be told apart.
    marked = group if len(colours) <= 2 else group[group["test"] != "reinstatement_difference"]

    page.section(
        "Decoding at study",
        "Folds over whole lists are the result to report. The published folds over words leave a word's list-mates in "
        "the training set, so slow drift alone can lift them above 0.5. Their permutation baseline rises with anything "
        "that list-mates share.",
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
        add_reinstatement(page, tables["reinstatement"], marked, colours, alpha)
        page.text(
            "Wavelets and smoothing spread an effect in time, so the ends of a span are not its onset and offset. "
            "Each bar is corrected over its own times alone, so the summary's spans may be shorter."
        )
        page.section("Brain and behaviour")
        figures.add_behaviour(page, tables["brain_behaviour"], group, colours)

    if len(tables["connectivity_distance"]):
        page.section("Connectivity")
        figures.add_connectivity_by_length(page, tables["connectivity_distance"], colours)
    if len(tables["connectivity"]):
        figures.add_connectivity(page, tables["connectivity"], group, colours, alpha)
    if len(tables["controls"]):
        page.section("Controls", "Under folds over lists.")
        figures.add_control_courses(page, tables["control_courses"], colours)
    if group["test"].str.startswith("mixed_").any():
        _add_controls(page, group)
    page.section("Words and recalls")
    if len(tables["category_map"]):
        figures.add_category_map(page, tables["category_map"])
    elif "content" in set(tables["encoding"]["model"]):
        page.text("One-hot categories are all equally far apart. With --embeddings, a map of them is shown here.")
    if len(tables["examples"]):
        figures.add_examples(page, tables["examples"])


def add_recordings(page: Page, tables: Tables, settings: DecodeSettings) -> None:
    """Add where the pairs lie, and what each patient gave."""
    pairs, networks = tables["pairs"], settings.networks
    if settings.by_atlas or pairs["x"].notna().any():
        ours = (
            "The default PM (posterior medial) and AT (anterior temporal) networks are a reconstruction from resting "
        )
        page.section("Electrodes", f"{ours}connectivity, since the paper does not list its areas." * settings.by_atlas)
        outlines = {name: network_vertices(own, networks.surface) for name, own in networks.areas.items()}
        commonest = pairs.loc[pairs["excluded"] == "", "network"].value_counts().index[:MOST_REGIONS]
        names = main_regions(tables["encoding"]) if len(tables.get("encoding", ())) else commonest
        colours = network_colours(outlines if settings.by_atlas else names)
        figures.add_electrodes(
            page, pairs, cortex(networks.surface).vertices, outlines if settings.by_atlas else {}, colours
        )
    page.section("Patients")
    columns = ["subject", "n_sessions", "n_words", "n_recalls", "n_pairs", "exclusion_reason"]
    page.table(in_words(tables["subjects"][columns]), "subjects.csv has them all.", max_rows=15)


def _add_encoding_tests(page: Page, group: pd.DataFrame) -> None:
    rows = group[group["test"].str.startswith("encoding_")].set_index(["model", "folds", "network"])
    if len(rows):
        baseline = rows["test"] == "encoding_vs_baseline"
        table = rows.loc[~baseline, ["n", "estimate", "statistic", "p", "p_holm"]].rename(columns={"statistic": "Z"})
        table["p_against_baseline"] = rows.loc[baseline, "p"]
        caption = (
            "The estimate is the median AUC less 0.5, or the median difference; Z is the test's statistic. Tests "
            "against chance and the baseline are one-sided, and differences are two-sided."
        )
        page.table(in_words(table.reset_index()), caption)


def _add_controls(page: Page, group: pd.DataFrame) -> None:
    page.text(
        "The published mixed model has an intercept per patient and one slope for all, which makes its p too small "
        "where patients differ in slope. The t test of patients' own slopes is the one to trust. Both are two-sided."
    )
    names = {"sites": "per pair drawn", "without_suspect": "without epileptic sites"}
    rows = group[group["folds"] == "list"]
    parts = rows["test"].str.extract(r"(?P<method>mixed|slope)_(?P<change>.+)_(?P<phase>encoding|recall)")
    rows = rows.join(parts.replace(names)).set_index(["change", "phase", "model", "network"])
    slope, mixed = rows[rows["method"] == "slope"], rows[rows["method"] == "mixed"]
    table = slope[["n", "estimate", "t", "p"]].assign(**{"χ²(1)": mixed["statistic"], "mixed_p": mixed["p"]})
    table = table.assign(estimate=table["estimate"] * 100).rename(columns={"estimate": "AUC × 100"})
    page.table(
        in_words(table.reset_index()), "The change in AUC for each further pair, or on leaving out epileptic sites."
    )


def signal_methods(settings: DecodeSettings) -> str:
    """Return how the recordings became features."""
    power = settings.power
    frequencies, study, recall = power.frequencies, power.encoding_ms, power.recall_ms
    notch = "Sinusoids fitted at the mains frequency and its harmonics were subtracted from each epoch. "
    if settings.target is None:
        notch += (
            f"For the published analysis, a zero-phase Butterworth band-stop (order {power.notch_order}, "
            f"{power.notch_width_hz:g} Hz wide) removed the mains frequency"
            f"{' and its harmonics' * (power.notch_harmonics > 1)} instead. "
        )
    what = (
        "Voltage, less its mean over the 200 ms before the window,"
        if settings.features == "voltage"
        else f"Log Morlet power (wave number {power.cycles:g}; {len(frequencies)} frequencies from "
        f"{min(frequencies):.3g} to {max(frequencies):.3g} Hz)"
    )
    step = power.bin_ms * (power.course_bins if settings.target and settings.features != "voltage" else 1)
    which = "correct recalls" + " and repeats" * settings.recalls.repeats
    which += " that began a list or a run of one category" * settings.recalls.switches_only
    return (
        f"{_region_methods(settings)} {notch * bool(power.notch_harmonics)}{what} was averaged in {step} ms bins from "
        f"{study[0]} to {study[1]} ms after each item. Any recalls were analysed from {recall[0]} to {recall[1]} ms "
        f"relative to speech, with mirrored buffers, for {which} with no speech onset in the "
        f"{settings.recalls.quiet_ms} ms before. {artefact_methods(settings.artefacts)} Features were z-scored within "
        "session."
    )


def _region_methods(settings: DecodeSettings) -> str:
    networks = settings.networks
    if settings.by_atlas:
        return (
            f"{f'Bipolar pairs up to {networks.max_pair_mm:g} mm long' if settings.bipolar else 'Channels'} joined the "
            f"nearest network ({', '.join(networks.areas)}; areas of the HCP-MMP1 atlas, Glasser et al. 2016) if their "
            f"midpoint lay within {networks.within_mm:g} mm of its {networks.surface} surface and over "
            f"{networks.clear_mm:g} mm from any other. Patients needed {networks.min_pairs} pairs in each."
        )
    chosen = {"all": "All channels formed one region.", "hippocampus": "The region was the hippocampus."}
    chosen["auto"] = "Regions were lists of channels."
    reference = "Intracranial contacts formed bipolar pairs, and any scalp channels" if settings.bipolar else "Channels"
    regions = chosen.get(settings.regions, f"Regions followed the labels in {settings.regions}.")
    return f"{reference} were used as recorded. {regions}"


def _connectivity_methods(settings: DecodeSettings) -> str:
    connectivity = settings.connectivity
    caliper = f" to within {connectivity.caliper_mm:g} mm" * (connectivity.matching == "caliper")
    return (
        f"Correlations of power within and between networks were matched for length"
        f"{caliper} ({connectivity.draws:,} draws) and tested by the maximum t over frequencies "
        f"({settings.group.connectivity_permutations:,} sign flips), and by t tests with Benjamini-Hochberg "
        "correction. "
    )


def published_methods(tables: Tables, settings: DecodeSettings) -> str:
    """Return the paragraph on the sample, the models and their tests."""
    used = tables["subjects"].query("included")[["n_words", "n_recalls", "n_pairs"]].astype(float).median()
    sample = (
        f"We analysed {tables['subjects']['included'].sum()} of {len(tables['subjects'])} patients, with a median of "
        f"{used['n_words']:g} studied words, {used['n_recalls']:g} recalls and {used['n_pairs']:g} sites each. "
    )
    models, group = settings.models, settings.group
    sessions = "an intercept for each session" if models.session_intercepts else "one intercept"
    whole = "" if settings.by_atlas else " (a smaller region, or that of all channels, was used whole)"
    baseline = f"The baseline is the mean of {models.permutations} refits with whole blocks of labels moved. "
    return (
        f"{sample}{_connectivity_methods(settings) * bool(len(tables['connectivity']))}"
        f"Following Kragel et al. (2021), each feature had its own ridge regression, with {sessions}, on content "
        f"({predictors(settings)}) and on context (position, coded as {models.position_coding}; list; session). "
        f"There were {models.outer_folds} outer folds, and {models.inner_folds} inner folds choosing among "
        f"{models.penalties} penalties. Folds held out whole lists, and separately words, as published. Held-out "
        "trials were correlated with each class's predicted pattern, and the softmax probabilities were scored by "
        f"the one-against-the-rest area under the ROC curve (AUC), averaged over {models.draws:,} draws of "
        f"{models.sites_per_draw} pairs{whole}. A recall was decoded by the model that had not seen its word studied. "
        "Under folds over lists we added controls "
        "to the published method. Category was decoded only for the first recall of a category in each list, against "
        "such recalls of that session which the category had not preceded. Position was decoded after regressing out "
        "the study positions of the words said before, weighted by their recency, and time and output position in "
        f"recall. {baseline * bool(models.permutations)}"
        f"AUC at study was tested with a one-sided {group.encoding_test} test. Time courses were smoothed with a "
        f"Gaussian of {models.smoothing_ms:g} ms full width at half maximum and tested with threshold-free cluster "
        f"enhancement (Smith and Nichols 2009; {group.tfce_permutations:,} sign flips, {group.tfce_tail}, family-wise "
        f"level {group.alpha:g}). Tests against chance were corrected over networks, models and phases by Holm's "
        "method."
    )
