"""Finding each event's place among a recording's stored samples."""

import numpy as np
import pandas as pd

from episodica.arrays import Columns, FloatArray
from episodica.errors import InputError
from episodica.ieeg.recording import Signal
from episodica.ieeg.settings import ClockSettings

AGREEMENT_SECONDS = 0.02


def stored_samples(events: pd.DataFrame, signal: Signal, settings: ClockSettings) -> tuple[FloatArray, FloatArray]:
    """Return the sample at which each event is stored, and how many seconds its `onset` is from its `sample`.

    A sample is NaN or negative if the event has none, and past the end if it was not recorded.
    """
    sample, onset = events["sample"].to_numpy(float), events["onset"].to_numpy(float) * signal.rate
    valid = np.where(sample >= 0, sample, np.nan)
    by_onset = cuts_at_onset(events, settings)
    if by_onset and np.isnan(onset).all():
        raise InputError("the events have no onset" + " and no sample" * bool(np.isnan(sample).all()))
    if by_onset and signal.rate % 1 == 0 and abs(signal.rate - signal.header_rate) > 1e-6:
        raise InputError(
            f"onsets cannot be placed, as {signal.path.name} is sampled at {signal.header_rate:g} Hz, but its "
            f"sidecar says {signal.rate:g} Hz"
        )

    counted = _counts_pauses(np.where(by_onset, onset, valid), valid, onset, signal, settings)
    apart = np.abs((valid if counted else signal.with_pauses(valid)) - onset) / signal.rate
    if by_onset:
        sample = np.where(onset < 0, np.inf, onset.round())
    elif not (apart > AGREEMENT_SECONDS).any() and counted:
        sample = np.where(np.isnan(sample), onset.round(), sample)
    if by_onset and settings.counts_pauses is None and np.isfinite(apart).any():
        counted = True  # in BIDS an onset is real time, whatever the samples beside it count
    return (signal.without_pauses(sample) if counted else sample), apart


def cuts_at_onset(events: Columns | pd.DataFrame, settings: ClockSettings) -> bool:
    """Tell whether epochs are placed by `onset` rather than by `sample`."""
    studied = np.asarray(events["trial_type"]) == "study"
    return settings.column == "onset" or bool(np.isnan(np.asarray(events["sample"], float))[studied].all())


def _counts_pauses(
    used: FloatArray, sample: FloatArray, onset: FloatArray, signal: Signal, settings: ClockSettings
) -> bool:
    """Tell whether the events' samples run on while the recording pauses. Writers differ, so the onsets are asked."""
    if not (signal.with_pauses(used) > used).any():
        return True
    if settings.counts_pauses is not None:
        return settings.counts_pauses
    both = np.flatnonzero(np.isfinite(sample + onset))
    both = both[np.argsort(onset[both])]
    if len(both):
        running, stopping = sample[both] - onset[both], signal.with_pauses(sample[both]) - onset[both]
        jumps = [np.abs(np.diff(lag)).sum() for lag in (running, stopping)]
        slack = AGREEMENT_SECONDS * signal.rate
        if jumps[1] < jumps[0] - slack or np.abs(stopping).max() < slack:
            return False
        settled = jumps[0] < jumps[1] - slack or np.abs(running).max() < slack
    else:
        settled = bool(np.isnan(sample).all())
    if settled and signal.events_count_pauses:
        return True
    raise InputError(
        f"{signal.path.name} has pauses, and the events do not show whether their times count them; "
        "set clock.counts_pauses"
    )
