"""`decode` for signal that is already cut into trials: epochs files, `mne.Epochs`, and arrays."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from episodica.arrays import Float32Array, FloatArray, IndexArray
from episodica.decoding.data import Trials, Voltage, numbered
from episodica.decoding.targets import ALL, analyse_trials
from episodica.errors import InputError
from episodica.ieeg.artefacts import find_artefacts, measure
from episodica.ieeg.names import find_name
from episodica.ieeg.spectral import binned_log_power, remove_hum
from episodica.recall.exclusions import Exclusion, exclusion_table
from episodica.recall.results import seed_by_name
from episodica.runs import Results, Run
from episodica.studies.decode.epoch_files import Source, by_subject, read_epochs, with_signal
from episodica.studies.decode.quality import artefact_methods
from episodica.studies.decode.results import finish, gathered
from episodica.studies.decode.settings import DecodeSettings
from episodica.studies.decode.simulated import holds_simulation, simulated_trials
from episodica.tables import find_column
from episodica.tables.cells import plain_name

_SIGNALS_AT_ONCE = 512
_MEMORY_PER_BYTE = 12
Log = list[tuple[str, str, int, str]]


def decode_epochs(run: Run, settings: DecodeSettings, given: Any) -> Results:
    """Decode the target from one subject's epochs, or from those of several."""
    simulated: list[Any] = []
    if holds_simulation(given):
        given, layers, simulated = simulated_trials(given)
        settings = settings.replace(region_channels=settings.region_channels or layers)
    sources = by_subject(given, settings.subjects)
    files = {subject: source for subject, source in sources.items() if isinstance(source, list)}
    parts = {subject: [part for path in files.get(subject, ()) for part in with_signal(path)] for subject in sources}
    run.reads(chain(simulated, *parts.values()), open_to_more=[])
    largest = max((sum(path.stat().st_size for path in paths) for paths in files.values()), default=0)
    for_anyone = settings.replace(subjects=(), cache=None)
    tasks = {
        subject: (subject, source, for_anyone, len(sources) == 1, [*map(run.checksum, parts[subject])])
        for subject, source in sources.items()
    }
    alone = 0.0 if len(tasks) == 1 else None  # one task gains nothing from a worker
    done = run.map(_analyse, tasks, memory=_MEMORY_PER_BYTE * largest, seconds=alone, label="subjects")
    exclusions = [Exclusion(name, *row) for name, own in done.items() for row in own["log"].itertuples(index=False)]
    tables, quality = {"exclusions": exclusion_table(exclusions)}, gathered(done, {"quality": []})
    if quality["quality"].empty:
        return finish(run, settings, done, tables, "")
    return finish(run, settings, done, tables | quality, _methods(settings))


def _analyse(
    subject: str, source: Source, settings: DecodeSettings, alone: bool, checksums: list[str]
) -> dict[str, pd.DataFrame]:
    """Return a subject's tables. One of several who cannot be analysed has only the log, with the reason.

    The `checksums` of the files are in the task's key, so that subjects can be added to a result folder.
    """
    log: Log = []
    tables: dict[str, pd.DataFrame] = {}
    try:
        study, retrieval = source if isinstance(source, tuple) else (source, None)
        if not isinstance(study, Trials):
            study, tables["quality"] = prepared(source, settings, log)
        renamed = {ours: study.table[find_column(study.table, theirs)] for ours, theirs in settings.columns.items()}
        study = replace(study, table=study.table.assign(**renamed))
        if settings.target is None:
            raise InputError(f"say what to decode with --target. The columns are: {', '.join(map(str, study.table))}.")
        _require_one_person(study.table, settings)
        chosen = {"groups": settings.groups, "regions": _regions(study, settings, log), "retrieval": retrieval}
        seed = seed_by_name(settings.seed, subject)
        tables |= analyse_trials(study, settings.target, settings.analyses, seed=seed, **chosen)
        log += [("", what, n, reason) for what, n, reason in tables.pop("left_out").itertuples(index=False)]
    except InputError as error:
        if alone or settings.target is None:
            raise
        log.append(("", "subject", 1, str(error)))
    return tables | {"log": pd.DataFrame([row for row in log if row[2]], columns=Exclusion._fields[1:])}


def _require_one_person(table: pd.DataFrame, settings: DecodeSettings) -> None:
    """Several people's trials would otherwise be tested as one person's."""
    meant = {plain_name(name or "") for name in (settings.target, settings.groups)}
    for name, column in table.items():
        if plain_name(str(name)) in {"subject", "participant"} - meant and column.nunique() > 1:
            raise InputError(
                f'the epochs are those of {column.nunique()} people, by the column "{name}". Give each person a file, '
                f"or use --groups {name} to decode each from the others."
            )


def _regions(study: Trials, settings: DecodeSettings, log: Log) -> dict[str, IndexArray] | None:
    if settings.regions not in ("auto", ALL):
        raise InputError(
            f"epochs have no electrode table, so the regions cannot be {settings.regions}. List each region's "
            "channels in the setting region_channels."
        )
    regions = {}
    for region, channels in settings.region_channels.items():
        found = {channel: find_name(channel, study.sites) for channel in channels}
        missing = [channel for channel, site in found.items() if not site]
        log.append(("", "listed channels", len(missing), f"not among the usable channels: {', '.join(missing)}"))
        regions[region] = np.flatnonzero(np.isin(study.sites, list(found.values())))
    if regions and not any(map(len, regions.values())):
        raise InputError(f"region_channels lists none of the usable channels, such as {', '.join(study.sites[:5])}.")
    return regions or None


def prepared(source: Source, settings: DecodeSettings, log: Log) -> tuple[Trials, pd.DataFrame]:
    """Return all of a subject's recordings as one set of trials, and each channel's quality."""
    recordings = (
        {str(number): path for number, path in enumerate(source, 1)} if isinstance(source, list) else {"": source}
    )
    parts, quality = [], []
    for number, given in recordings.items():
        session = number if len(recordings) > 1 else ""
        read = (
            read_epochs(given) if isinstance(given, Path) else given if isinstance(given, dict) else {"voltage": given}
        )
        log.append((session, "channels", read.pop("n_bad", 0), "marked as bad"))
        trials, channels = _screened(settings, session, log, **read)
        if session and "session" not in trials.table:
            trials = replace(trials, table=trials.table.assign(session=session))
        parts.append(trials)
        quality.append(channels.assign(session=session, phase="study"))
    return _joined(parts, log), pd.concat(quality)[["session", "phase", *channels]]


def _joined(parts: Sequence[Trials], log: Log) -> Trials:
    first = parts[0]
    if len(parts) == 1:
        return first
    if not all(np.array_equal(own.times_ms, first.times_ms) and own.features == first.features for own in parts):
        raise InputError("the subject's epochs files differ in their times, rate or filter.")
    sites = [site for site in first.sites if all(site in own.sites for own in parts)]
    log.append(("", "channels", len({site for own in parts for site in own.sites}) - len(sites), "not in every file"))
    activity = np.concatenate([own.activity[:, :, [own.sites.index(site) for site in sites]] for own in parts])
    table = pd.concat([own.table for own in parts], ignore_index=True)
    places = first.places[[first.sites.index(site) for site in sites]]
    return Trials(activity, table, first.times_ms, sites, first.features, places)


def _screened(
    settings: DecodeSettings,
    session: str,
    log: Log,
    voltage: Voltage,
    lowpass: float = np.inf,
    mains: float | None = None,
) -> tuple[Trials, pd.DataFrame]:
    values, times = np.asarray(voltage.values, np.float32), np.asarray(voltage.times_ms, float)
    if values.ndim != 3 or values.shape[::2] != (len(voltage.table), times.size) or times.size < 2 or not values.size:
        raise InputError(
            f"the voltage has the shape {values.shape}, but the table and the times call for "
            f"({len(voltage.table)} epochs, channels, {times.size} times), with at least 2 times."
        )
    names = np.array(numbered(values.shape[1]) if voltage.channels is None else voltage.channels, str)
    if len(set(names)) != len(names) or len(names) != values.shape[1]:
        raise InputError(f"each of the {values.shape[1]} channels needs a name of its own.")
    found = find_artefacts(values, settings.artefacts)
    log += [(session, *entry) for entry in found.counts()]
    kept, live, quality = found.epochs == "", found.channels == "", found.quality(names.tolist(), measure(values))
    if not (kept.any() and live.any()):
        causes = ", ".join(dict.fromkeys(reason for *_, reason in found.counts()))
        raise InputError(f"artefacts ({causes}) leave no signal. The rule can be changed in the settings `artefacts`.")
    features = None
    if settings.features == "power":
        rate = round(1000 * (len(times) - 1) / (times[-1] - times[0]), 6)
        frequencies = [hertz for hertz in settings.power.frequencies if hertz < rate / 2 and hertz <= lowpass]
        reason = "above what the recording's rate and filter let through"
        log.append((session, "frequencies", len(settings.power.frequencies) - len(frequencies), reason))
        if not frequencies:
            raise InputError(f"all of power.frequencies are {reason}.")
        values, times = _power(values, times, rate, frequencies, settings.power.mains_hz or mains, settings)
        features = [f"{hertz:.3g} Hz" for hertz in frequencies]
    table = voltage.table.assign(trial=voltage.table.get("trial", np.arange(len(kept)) + 1))[kept]
    places = None if voltage.places is None else np.asarray(voltage.places, float)[live]
    activity = found.clean(values).swapaxes(1, 2)
    return Trials(activity, table, times.round(6), names[live].tolist(), features, places), quality


def _power(
    values: Float32Array,
    times: FloatArray,
    rate: float,
    frequencies: list[float],
    mains: float | None,
    settings: DecodeSettings,
) -> tuple[Float32Array, FloatArray]:
    """Return log power (epoch, channel, bin, frequency) with mirrored ends, and the bins' centres."""
    power, n_times = settings.power, len(times)
    step, buffer = min(max(round(power.bin_ms * rate / 1000), 1), n_times), round(power.buffer_ms * rate / 1000)
    edges = np.arange(0, n_times + 1, step)
    signals, parts = values.reshape(-1, n_times), []
    for start in range(0, len(signals), _SIGNALS_AT_ONCE):
        batch = np.nan_to_num(signals[start : start + _SIGNALS_AT_ONCE].T.astype(float), posinf=0, neginf=0)
        if mains and power.notch_harmonics:
            batch = remove_hum(batch, rate, np.arange(mains, rate / 2, mains).tolist(), width=power.notch_width_hz)
        padded = np.pad(batch - batch.mean(axis=0), ((buffer, buffer), (0, 0)), mode="reflect")
        parts.append(binned_log_power(padded, rate, frequencies, (edges + buffer).tolist(), cycles=power.cycles))
    binned = np.concatenate(parts, axis=1).swapaxes(0, 1).reshape(*values.shape[:2], len(edges) - 1, len(frequencies))
    return binned, times[: edges[-1]].reshape(-1, step).mean(axis=1)


def _methods(settings: DecodeSettings) -> str:
    screened = f"{artefact_methods(settings.artefacts)} "
    if settings.features != "power":
        return f"{screened}The features were each channel's voltage at each sample, with no smoothing."
    return (
        f"{screened}The features were log Morlet power (wave number {settings.power.cycles:g}) in bins of about "
        f"{settings.power.bin_ms} ms, with each epoch mirrored at its ends. Wavelets spread an effect in time, so "
        "power can be decoded before the event that causes it."
    )
