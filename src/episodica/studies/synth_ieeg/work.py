"""A synthetic BIDS folder of intracranial EEG during categorised free recall, laid out as OpenNeuro ds004809 is."""

import io
import json
from collections.abc import Iterator
from dataclasses import asdict
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from episodica.errors import InputError, require_extra
from episodica.ieeg.synthetic import WORD_SECONDS, Planted, pair_voltages, place_electrodes
from episodica.recall.exclusions import counted
from episodica.recall.lists import WORD_POOL
from episodica.recall.synthetic import Rememberer, simulate_session, synthetic_name
from episodica.report.citations import KRAGEL
from episodica.report.synthetic import truth_page
from episodica.runs import Results, Run
from episodica.runs.progress import progress
from episodica.runs.publishing import Content
from episodica.studies.synth_ieeg.settings import RATES, SynthIeegSettings

_TASK = "catFR1"
_SPACE = "MNI152NLin6Asym"
_EVENT_FIELDS = {
    "sample": "The event's index in the recording. Cut epochs here: onset is on the task's own clock.",
    "trial_type": "SESS_START, WORD, REC_START, REC_WORD (a recall), REC_WORD_VV (another sound) or REC_END.",
    "item_name": "The word shown or said.",
    "category": "The category of a word of the list.",
    "serialpos": "The word's position in its list, or -999.",
    "list": "The number of the list, or -999.",
}
_README = """Synthetic intracranial EEG, made by `episodica synth ieeg --effect {effect}`. No person was recorded.

truth.csv lists what was planted in each patient, and run.json has the settings. As in OpenNeuro ds004809, `onset` is
on the task's clock, which is offset from the recording's and drifts against it; `sample` is on the recording's.
The pauses between study and recall are shorter than in the real task, to keep the files small.
"""


def work(run: Run, settings: SynthIeegSettings) -> Results:
    require_extra("ieeg", "edfio")
    run.reads()
    if run.out is None:
        raise InputError("synthetic iEEG is written as files, so give a folder as `out`.")
    truth: list[dict[str, Any]] = []
    with progress("patients", settings.subjects) as advance:
        for number in range(1, settings.subjects + 1):
            for name, content in _patient_files(number, settings, truth):
                run.write(name, content)
            advance(1)
    description = {
        "Name": f"Synthetic categorised free recall (effect: {settings.effect})",
        "BIDSVersion": "1.9.0",
        "DatasetType": "raw",
        "License": "CC0",
        "GeneratedBy": [{"Name": "Episodica"}],
    }
    names = [f"sub-{synthetic_name(number)}" for number in range(1, settings.subjects + 1)]
    files: dict[str, Content] = {
        "dataset_description.json": _json(description),
        f"task-{_TASK}_events.json": _json({name: {"Description": text} for name, text in _EVENT_FIELDS.items()}),
        "participants.tsv": pd.DataFrame({"participant_id": names}),
        "README": _README.format(effect=settings.effect),
        ".bidsignore": "truth.csv\nrun.json\nreport.html\n",
    }
    summary = f"Made a synthetic BIDS folder of {counted(settings.subjects, 'patient')} (effect: {settings.effect})."
    methods = (
        f"We generated {counted(settings.subjects, 'synthetic patient')}, each with "
        f"{counted(settings.sessions, 'session')} of {settings.lists} lists, laid out as in Kragel et al. "
        "(2021). Voltage was 1/f noise with mains hum. Effects were planted as changes in the amplitude of four "
        f"bands, with a known SD in log amplitude (seed {settings.seed})."
    )
    planted = pd.DataFrame(truth)
    page = truth_page("Synthetic intracranial EEG", summary, methods, [KRAGEL], planted)
    return run.finish({"truth": planted}, summary=summary, page=page, files=files)


def _patient_files(
    number: int, settings: SynthIeegSettings, truth: list[dict[str, Any]]
) -> Iterator[tuple[str, Content]]:
    """Yield a patient's files by name, and add to `truth` what was planted in each network."""
    rng, subject = np.random.default_rng([settings.seed, number]), synthetic_name(number)
    person = Rememberer.draw(rng)
    n_pairs = settings.pairs or int(rng.integers(14, 21))
    n_pm = max(round(n_pairs * rng.uniform(0.35, 0.5)), 5)
    counts = {"PM": n_pm, "AT": n_pairs - n_pm, "": 2}
    contacts = place_electrodes(counts, rng)
    strength, pattern_seed = rng.uniform(0.75, 1.25), int(rng.integers(2**63))
    planted = {network: Planted.of(settings.effect, network, strength) for network in counts}
    rate, mains = settings.rate or RATES[(number - 1) % len(RATES)], 50 if number % 5 == 0 else 60
    reference = "monopolar" if number % 3 == 0 else "bipolar"
    facts = {"subject": subject, "effect": settings.effect, "rate": rate, "mains": mains, "reference": reference}
    truth += [
        facts | {"network": name, "n_pairs": counts[name]} | asdict(planted[name]) | asdict(person)
        for name in ("PM", "AT")
    ]

    for session in range(settings.sessions):
        events = _timed_events(simulate_session(person, settings.lists, rng), rng)
        seconds = rng.uniform(5, 20) + events["onset"] * (1 + rng.uniform(-5e-4, 5e-4))
        events.insert(2, "sample", (seconds * rate).round().astype(int))
        duration = int(seconds.max()) + 5
        shown = events.loc[events["trial_type"] == "WORD", ["item_name", "category", "serialpos"]]
        heard = events.assign(in_list=events["serialpos"] > 0)
        source = shown.drop_duplicates("item_name").set_index("item_name").reindex(events["item_name"])
        for name in ("category", "serialpos"):  # an intrusion has those of its own list
            heard[name] = heard[name].where(heard["in_list"], source[name].to_numpy())
        heard = heard[heard["serialpos"] > 0]
        labels = pd.DataFrame(
            {
                "studied": heard["trial_type"] == "WORD",
                "in_list": heard["in_list"],
                "response_time": heard["response_time"],
                "seconds": heard["sample"] / rate,
                "list": heard["list"],
                "position": (heard["serialpos"] - 6.5) / 5.5,
                "category": heard["category"].map(list(WORD_POOL).index),
            }
        )
        networks = contacts.loc[contacts["group"].duplicated(), "network"].tolist()
        voltages = pair_voltages(networks, planted, labels, duration * rate, rate, mains, pattern_seed, rng)
        names, edf = _edf(_channels(contacts, voltages, reference, rng), rate)

        stem = f"sub-{subject}/ses-{session}/ieeg/sub-{subject}_ses-{session}"
        recording = f"{stem}_task-{_TASK}_acq-{reference}"
        sidecar = {
            "TaskName": _TASK,
            "SamplingFrequency": rate,
            "PowerLineFrequency": mains,
            "SoftwareFilters": "n/a",
            "iEEGReference": reference,
            "RecordingDuration": duration,
            "RecordingType": "continuous",
            "SEEGChannelCount": len(names),
        }
        system = {"iEEGCoordinateSystem": _SPACE, "iEEGCoordinateUnits": "mm"}
        channels = {"name": names, "type": "SEEG", "units": "uV", "low_cutoff": np.nan, "high_cutoff": np.nan}
        electrodes = contacts[["name", "x", "y", "z"]].assign(size=np.nan, group=contacts["group"], type="depth")
        yield f"{recording}_ieeg.edf", edf
        yield f"{recording}_ieeg.json", _json(sidecar)
        yield f"{recording}_channels.tsv", pd.DataFrame(channels)
        yield f"{stem}_task-{_TASK}_events.tsv", events
        yield f"{stem}_space-{_SPACE}_electrodes.tsv", electrodes
        yield f"{stem}_space-{_SPACE}_coordsystem.json", _json(system)


def _timed_events(behaviour: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Lay a session's lists out in time, as BIDS events."""
    rows: list[tuple[Any, ...]] = [(0.0, 0.0, "SESS_START", np.nan, None, None, -999, -999)]
    now = 3.0
    for number, own in behaviour.groupby("list"):
        studied = {}
        for word in own[own["trial_type"] == "study"].itertuples():
            studied[word.item] = (word.category, word.position)
            rows.append((now, WORD_SECONDS, "WORD", np.nan, word.item, *studied[word.item], number))
            now += WORD_SECONDS + rng.uniform(0.75, 1.0)
        now += 3
        rows.append((now, 0.0, "REC_START", np.nan, None, None, -999, number))
        said = own[own["trial_type"] != "study"]
        for sound in said.itertuples():
            kind = "REC_WORD" if sound.trial_type == "recall" else "REC_WORD_VV"
            label = studied.get(sound.item, (None, -999))
            rows.append((now + sound.response_time, 1.0, kind, sound.response_time, sound.item, *label, number))
        now += said["response_time"].to_numpy().max(initial=0) + 3
        rows.append((now, 0.0, "REC_END", np.nan, None, None, -999, number))
        now += 3
    columns = ["onset", "duration", "trial_type", "response_time", "item_name", "category", "serialpos", "list"]
    return pd.DataFrame(rows, columns=columns).round({"onset": 3})


def _channels(
    contacts: pd.DataFrame, voltages: Iterator[np.ndarray], reference: str, rng: np.random.Generator
) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the pairs as they are, or contacts whose differences they are, with noise that each lead has in common."""
    for _, lead in contacts.groupby("group", sort=False)["name"]:
        level = None
        for anode, cathode in pairwise(lead):
            voltage = next(voltages)
            if reference == "bipolar":
                yield f"{anode}-{cathode}", voltage
                continue
            if level is None:
                level = voltage / 2 + 40 * rng.standard_normal(len(voltage), np.float32)
                yield anode, level
            level = level - voltage
            yield cathode, level


def _edf(channels: Iterator[tuple[str, np.ndarray]], rate: int) -> tuple[list[str], bytes]:
    from edfio import Edf, EdfSignal

    signals = [EdfSignal(voltage, rate, label=name, physical_dimension="uV") for name, voltage in channels]
    content = io.BytesIO()
    Edf(signals).write(content)
    return [signal.label for signal in signals], content.getvalue()


def _json(fields: dict[str, Any]) -> str:
    return json.dumps(fields, indent=2) + "\n"
