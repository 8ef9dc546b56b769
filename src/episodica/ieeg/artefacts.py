"""Finding railing, spikes and other artefacts in epochs of voltage. The rule takes no labels, so it cannot see them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from episodica.arrays import Float32Array
from episodica.ieeg.settings import ArtefactSettings

KINDS = ("missing samples", "flat signal", "railing", "dropout", "spike", "large swing")
"""In order of precedence."""
QUALITY_COLUMNS = ["channel", "n_epochs", "typical_peak", *(kind.replace(" ", "_") for kind in KINDS), "excluded"]
N_MEASURES, STUCK = 4, slice(2, 4)
"""How many numbers `measure` gives, and which are of railing and dropouts."""
_FEWEST_STUCK = 5  # samples; rounding alone can make a few alike
_DROPOUT_BLOCKS = 20
_FEWEST_EPOCHS = 8  # to know what is usual for a channel
_MAD_TO_SD = 1.4826


@dataclass(frozen=True)
class Artefacts:
    """What was found. Each entry is one of `KINDS`, or "" for none."""

    cells: NDArray[np.str_]
    """Shape (epoch, channel)."""
    channels: NDArray[np.str_]
    """Why each channel is left out."""
    epochs: NDArray[np.str_]
    """Why each epoch is left out."""

    @classmethod
    def among(
        cls, cells: NDArray[np.str_], settings: ArtefactSettings, channels: NDArray[np.str_] | None = None
    ) -> Self:
        """Decide which channels go, unless `channels` says so already, and then which epochs."""
        if channels is None:
            # What strikes most channels at once is the epoch's fault.
            own = cells[(cells != "").mean(axis=1) <= 0.5]
            channels = _commonest((own if len(own) else cells).T, settings.max_channel_share)
        return cls(cells, channels, _commonest(cells[:, channels == ""], settings.max_epoch_share))

    @property
    def gaps(self) -> NDArray[np.str_]:
        """The cells of the epochs and channels that stay."""
        return self.cells[self.epochs == ""][:, self.channels == ""]

    def clean(self, values: NDArray[np.floating]) -> NDArray[np.floating]:
        """Return `values` (epoch, channel, ...) without the epochs and channels that go.

        Where a channel has an artefact in an epoch that stays, its mean over the other epochs stands in.
        """
        kept, gaps = values[np.ix_(self.epochs == "", self.channels == "")], self.gaps != ""
        for channel in np.flatnonzero(gaps.any(axis=0)):
            others = kept[~gaps[:, channel], channel]
            kept[gaps[:, channel], channel] = others.mean(axis=0) if len(others) else 0
        return kept

    def counts(self) -> list[tuple[str, int, str]]:
        """Return what was left out ("channels", "epochs" or "channel epochs"), how many, and why."""
        parts = {"channels": self.channels, "epochs": self.epochs, "channel epochs": self.gaps}
        found = [(what, int((own == kind).sum()), kind) for what, own in parts.items() for kind in KINDS]
        return [entry for entry in found if entry[1]]

    def quality(self, names: list[str], measures: Float32Array) -> pd.DataFrame:
        """Return a row for each channel: its median peak, its epochs with each kind of artefact, and why it goes."""
        peak = pd.DataFrame(measures[..., 0]).median().to_numpy(float)
        columns = [names, len(self.cells), peak, *((self.cells == kind).sum(axis=0) for kind in KINDS), self.channels]
        return pd.DataFrame(dict(zip(QUALITY_COLUMNS, columns, strict=True)))


def find_artefacts(epochs: NDArray[np.floating], settings: ArtefactSettings | None = None) -> Artefacts:
    """Return the artefacts in one recording's voltage, shape (epoch, channel, time), in any unit."""
    settings = settings or ArtefactSettings()
    return Artefacts.among(classify(measure(epochs), settings), settings)


def measure(epochs: NDArray[np.floating]) -> Float32Array:
    """Return the peak, the steepest step, and the shares of time railed and dropped out: (epoch, channel, 4).

    Each epoch is measured by itself, so a long recording may come a few at a time.
    """
    n_times, block = epochs.shape[2], max(epochs.shape[2] // _DROPOUT_BLOCKS, 2 * _FEWEST_STUCK)
    measures = np.zeros((*epochs.shape[:2], N_MEASURES), np.float32)
    for voltage, own in zip(epochs, measures, strict=True):
        with np.errstate(invalid="ignore"):
            low, high, mean = voltage.min(axis=1), voltage.max(axis=1), voltage.mean(axis=1)
            steps = np.abs(np.diff(voltage, axis=1))
            own[:, 0] = np.where(high == low, 0, np.maximum(high - mean, mean - low))
        own[:, 1] = steps.max(axis=1, initial=0)
        rows, at = np.divmod(np.flatnonzero(steps == 0), max(n_times - 1, 1))  # few, unless the channel is stuck
        stuck = voltage[rows, at]
        railed = np.bincount(rows[(stuck == low[rows]) | (stuck == high[rows])], minlength=len(own))
        own[:, 2] = np.where(railed >= _FEWEST_STUCK, railed / n_times, 0)
        if n_blocks := (n_times - 1) // block:
            still = np.bincount(rows * (n_blocks + 1) + at // block, minlength=len(own) * (n_blocks + 1))
            own[:, 3] = (still.reshape(len(own), -1) == block).sum(axis=1) / n_blocks
    return measures


def classify(measures: Float32Array, settings: ArtefactSettings) -> NDArray[np.str_]:
    """Return each channel's artefact in each epoch, from the measures of all of a recording's epochs of one length."""
    peak, step, railed, dropped = np.moveaxis(measures, 2, 0)
    faults = [~np.isfinite(peak), peak == 0]
    if settings.reject:
        faults += [railed > settings.railing_share, dropped > 0]
        usual = ~np.any(faults, axis=0)
        faults += [_outlying(size, usual, settings) for size in (step, peak)]
    return np.select(faults, KINDS[: len(faults)], "")


def _outlying(sizes: Float32Array, usual: NDArray[np.bool_], settings: ArtefactSettings) -> NDArray[np.bool_]:
    logs = pd.DataFrame(np.log(sizes, where=usual & (sizes > 0), out=np.full(sizes.shape, np.nan)))
    excess = logs - logs.median()
    limit = np.maximum(settings.robust_sds * _MAD_TO_SD * excess.abs().median(), np.log(settings.times_usual))
    return ((excess > limit) & (logs.count() >= _FEWEST_EPOCHS)).to_numpy(bool)


def _commonest(cells: NDArray[np.str_], share: float) -> NDArray[np.str_]:
    """Return the commonest artefact of each row that has one in more than `share` of its cells."""
    counts = np.array([(cells == kind).sum(axis=1) for kind in KINDS])
    return np.where(counts.sum(axis=0) > share * cells.shape[1], np.array(KINDS)[counts.argmax(axis=0)], "")
