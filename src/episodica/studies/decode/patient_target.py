"""Handing a patient's trials to the decoder of any target."""

import numpy as np
import pandas as pd

from episodica.decoding.data import Retrieval, Trials
from episodica.decoding.targets import analyse_trials
from episodica.ieeg.power import course_times
from episodica.recall.results import seed_by_name
from episodica.recall.scoring import score
from episodica.studies.decode.activity import Recorded
from episodica.studies.decode.session import Log, Patient
from episodica.studies.decode.settings import DecodeSettings

_RESPONSE = ["session", "list", "position"]


def decode_target(patient: Patient, recorded: Recorded, settings: DecodeSettings, log: Log) -> dict[str, pd.DataFrame]:
    """Return the tables of `analyse_trials`."""
    voltage, pairs, words = settings.features == "voltage", recorded.pairs, recorded.words.reset_index(drop=True)
    features = None if voltage else [f"{frequency:.3g} Hz" for frequency in settings.power.frequencies]

    def trials(activity: np.ndarray, table: pd.DataFrame, *, before_speech: bool) -> Trials:
        times = course_times(settings.power, before_speech=before_speech, voltage=voltage)
        return Trials(activity, table, times, pairs["pair"].tolist(), features, pairs[["x", "y", "z"]])

    retrieval = None
    if patient.has_lists:
        words["recalled"] = (words["recall_row"] >= 0).astype("Int64").where(words["counted"])
        spoken = score(patient.events, settings.scoring).recalls
        rows = recorded.recalls[_RESPONSE].merge(spoken[_RESPONSE].drop_duplicates().reset_index(names="row"))["row"]
        # A recall is known by the word studied, however it was spelt.
        recalls = recorded.recalls.assign(item=words["item"].to_numpy()[recorded.recalled]).set_axis(rows.to_numpy())
        if len(recalls):
            retrieval = Retrieval(
                trials(recorded.before_recall[0], recalls, before_speech=True), spoken, "cue" in words
            )
    tables = analyse_trials(
        trials(recorded.at_study[0], words, before_speech=False),
        str(settings.target),
        settings.analyses,
        groups=settings.groups,
        regions=recorded.regions,
        retrieval=retrieval,
        seed=seed_by_name(settings.seed, patient.subject),
    )
    for what, count, reason in tables.pop("left_out").itertuples(index=False):
        log.exclude("", what, count, reason)
    return tables
