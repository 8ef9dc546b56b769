"""A patient's power or voltage over all sessions, z-scored within each, once the artefacts are out."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from episodica.arrays import Float32Array, IndexArray
from episodica.bids import natural_key
from episodica.decoding.trials import standardise
from episodica.errors import InputError
from episodica.ieeg.artefacts import KINDS, Artefacts, classify
from episodica.ieeg.montage import shortage
from episodica.ieeg.power import Form, recording_power
from episodica.studies.decode.session import Log, Patient, Sitting, open_sessions, screen_trials, shared_pairs
from episodica.studies.decode.settings import DecodeSettings


@dataclass(frozen=True)
class Recorded:
    """The trials and pairs that are left, and their activity."""

    pairs: pd.DataFrame
    regions: dict[str, NDArray[np.bool_]]
    """The pairs of each."""
    words: pd.DataFrame
    recalls: pd.DataFrame
    """Both have `time_s`, the time in the recording."""
    scalp: bool
    recalled: IndexArray
    """Each recall's row of `words`."""
    at_study: list[Float32Array]
    before_recall: list[Float32Array]
    """Shape (epoch, time, pair, feature): without the mains, and then, if there is no target, as published."""

    @property
    def sessions(self) -> list[str]:
        return self.words["session"].unique().tolist()


@dataclass(frozen=True)
class _Phase:
    versions: Float32Array
    measures: Float32Array
    cells: NDArray[np.str_]


def read_activity(patient: Patient, settings: DecodeSettings, cache: Path | None, log: Log) -> Recorded:
    """Return what can be decoded of a patient, or raise why nothing can. All that goes is counted in `log`."""
    sittings = open_sessions(patient, settings, log)
    pairs = shared_pairs(sittings, settings, log)
    read = log.each_session(sittings, lambda sitting: _read(sitting, patient, pairs["pair"], settings, cache))
    sittings = [sitting for sitting in sittings if sitting.label in read]
    faults = np.array([fault for _, fault in read.values()])
    faults = faults[(faults != "").argmax(axis=0), np.arange(len(pairs))]  # of the first session in which a pair fails
    log.exclude_each("", "pairs", faults)
    parts = [_cleaned(own, read.pop(own.label)[0], pairs["pair"], faults, settings, log) for own in sittings]
    pairs = pairs[faults == ""].reset_index(drop=True)
    if too_few := shortage(pairs, settings.networks, by_atlas=settings.by_atlas):
        raise InputError(f"{too_few}, once those with artefacts are left out")

    kept, at_study, before_recall = zip(*parts, strict=True)
    words, recalls = pd.concat({own.label: own.words for own in kept}), pd.concat(own.recalls for own in kept)
    if words.empty:
        raise InputError("no studied word has usable signal")
    names = settings.networks.areas if settings.by_atlas else sorted(set(pairs["network"]), key=natural_key)
    if not settings.by_atlas:
        for name in sorted({*settings.region_labels, *settings.region_channels} - set(names)):
            log.exclude("", f"region {name}", 1, "no usable channel is in it")
    return Recorded(
        pairs,
        {name: (pairs["network"] == name).to_numpy() for name in names},
        words,
        recalls,
        sittings[0].recording.scalp,
        words.index.get_indexer(pd.MultiIndex.from_frame(recalls[["session", "word_row"]])),
        *([np.concatenate(version) for version in zip(*phase, strict=True)] for phase in (at_study, before_recall)),
    )


def _read(
    sitting: Sitting, patient: Patient, names: pd.Series, settings: DecodeSettings, cache: Path | None
) -> tuple[list[_Phase], NDArray[np.str_]]:
    """Return a session's study and recall phases, and why each pair is of no use in it."""
    own = sitting.pairs.set_index("pair").loc[names]
    channels = [(row.channel, row.minus) if row.built else (row.channel,) for row in own.itertuples()]
    words, recalls = (rows["sample"].tolist() for rows in (sitting.words, sitting.recalls))
    form: Form = "published" if settings.target is None else settings.features or "power"
    given = (sitting.recording, sitting.signal, channels, words, recalls, settings.power)
    power = recording_power(*given, cache, form, patient.checksums)
    phases = []
    for values, measured in [(power.encoding, power.encoding_measures), (power.recall, power.recall_measures)]:
        cells = classify(measured, settings.artefacts)
        finite = np.isfinite(values).all(axis=(0, 2, 4))
        phases.append(_Phase(values, measured, np.where(finite | (cells != ""), cells, "flat signal")))
    faults = Artefacts.among(np.vstack([phase.cells for phase in phases]), settings.artefacts).channels
    if (faults != "").all():
        raise InputError(f"every channel has too many artefacts, mostly {pd.Series(faults).mode()[0]}")
    return phases, faults


def _cleaned(
    sitting: Sitting,
    phases: list[_Phase],
    names: pd.Series,
    faults: NDArray[np.str_],
    settings: DecodeSettings,
    log: Log,
) -> tuple[Sitting, list[Float32Array], list[Float32Array]]:
    """Return a session without its artefacts, and its z-scored activity at study and before recall."""
    study, recall = (Artefacts.among(phase.cells, settings.artefacts, faults) for phase in phases)
    word_faults, recall_faults = ({kind: found.epochs == kind for kind in KINDS} for found in (study, recall))
    kept = screen_trials(sitting, word_faults, recall_faults, log)
    orphaned = ~sitting.recalls.index.isin(kept.recalls.index)
    recall = replace(recall, epochs=np.where(orphaned, "left out", ""))
    clean = []
    for name, phase, found in zip(["study", "recall"], phases, [study, recall], strict=True):
        log.exclude_each(sitting.label, f"single channels in {name} epochs", found.gaps.ravel())
        if len(found.cells):
            table = found.quality(names.tolist(), phase.measures)
            log.quality.append(table.assign(session=sitting.label, phase=name)[["session", "phase", *table]])
        clean.append([found.clean(version.swapaxes(1, 2)).swapaxes(1, 2) for version in phase.versions])
    by_study = settings.recall_scaling == "encoding"
    before = [standardise(own, words if by_study else None) for words, own in zip(*clean, strict=True)]
    words, recalls = (rows.assign(time_s=rows["sample"] / sitting.signal.rate) for rows in (kept.words, kept.recalls))
    return replace(kept, words=words, recalls=recalls), [standardise(own) for own in clean[0]], before
