"""Each recording's quality: a section of the report, and a page of its own."""

from typing import Any

import numpy as np
import pandas as pd

from episodica.ieeg.artefacts import KINDS
from episodica.ieeg.settings import ArtefactSettings
from episodica.report.page import BLACK, PALETTE, Page
from episodica.runs import Run

_RECORDING = ["subject", "session"]
_KIND_COLUMNS = [kind.replace(" ", "_") for kind in KINDS]
_PANELS, _MOST_NAMES = 6, 40


def artefact_methods(settings: ArtefactSettings) -> str:
    """Return the rule in words."""
    sought = (
        f"if it was flat, dropped out, stayed at its highest or lowest value for over {settings.railing_share:.0%} of "
        f"the time, or had a peak or a step between samples over {settings.times_usual:g} times its median and "
        f"{settings.robust_sds:g} robust SDs above it on a log scale"
        if settings.reject
        else "only if it was flat or missing"
    )
    return (
        f"Without regard to any label, a channel had an artefact in an epoch {sought}. Channels with artefacts in over "
        f"{settings.max_channel_share:.0%} of epochs were left out, then epochs with artefacts in over "
        f"{settings.max_epoch_share:.0%} of channels. Any other such value was replaced by the channel's mean."
    )


def add_quality(page: Page, quality: pd.DataFrame) -> None:
    """Add a row for each recording, the worst first. `quality` has a row for each channel and phase of each."""
    if quality.empty:
        return
    page.section("Signal quality", "quality.html shows each recording, and quality.csv each channel.")
    _add_recordings(page, _channels(quality), 15)


def _add_recordings(page: Page, channels: pd.DataFrame, max_rows: int) -> None:
    table = channels.groupby(_RECORDING, sort=False).agg(
        channels=("channel", "size"),
        channels_left_out=("left_out", "sum"),
        epochs=("n_epochs", "max"),
        **{kind: (kind, "sum") for kind in _KIND_COLUMNS},
    )
    share = 100 * table[_KIND_COLUMNS].sum(axis=1) / (table["channels"] * table["epochs"])
    table = table.assign(percent_affected=share).sort_values("percent_affected", ascending=False, kind="stable")
    table = table.drop(columns=[kind for kind in _KIND_COLUMNS if not table[kind].any()])
    caption = "Artefacts are counted once for each channel in each epoch."
    page.table(table.reset_index(), caption, max_rows=max_rows, digits=1)


def write_quality_page(run: Run, quality: pd.DataFrame, settings: ArtefactSettings) -> None:
    """Write quality.html and its figures, if the run has a folder."""
    if not run.out or quality.empty:
        return
    channels = _channels(quality)
    recordings = list(channels.groupby(_RECORDING, sort=False))
    finding = (
        f"{channels['left_out'].sum():,} of {len(channels):,} channels, over {len(recordings):,} recording(s), were "
        "left out for their artefacts. exclusions.csv counts the epochs that were."
    )
    page = Page("Signal quality", finding, artefact_methods(settings))
    _add_recordings(page, channels, len(recordings))
    caption = (
        "Bars: the share of each channel's epochs with an artefact. Dots: its median peak. A cross marks a channel "
        "that was left out."
    )
    for number, start in enumerate(range(0, len(recordings), _PANELS), 1):
        some = recordings[start : start + _PANELS]
        layout: dict[str, Any] = {"nrows": len(some), "squeeze": False, "size": (9, 2.1 * len(some) + 0.4)}
        with page.figure(f"quality-{number}", caption, **layout) as (figure, axes):
            for ax, ((subject, session), own) in zip(axes[:, 0], some, strict=True):
                _draw(ax, own, f"{subject}, session {session}" if session else str(subject))
            figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=len(KINDS))
    for name, text in page.files(run.record.contents("complete")).items():
        run.write(name.replace("report.html", "quality.html"), text)


def _channels(quality: pd.DataFrame) -> pd.DataFrame:
    """Pool each channel's phases."""
    marked = quality.assign(left_out=quality["excluded"].fillna("") != "")
    pooled = dict.fromkeys(["n_epochs", *_KIND_COLUMNS], "sum") | {"typical_peak": "first", "left_out": "any"}
    return marked.groupby([*_RECORDING, "channel"], sort=False).agg(pooled).reset_index()


def _draw(ax: Any, channels: pd.DataFrame, title: str) -> None:
    place, below = np.arange(len(channels)), np.zeros(len(channels))
    for kind, column, colour in zip(KINDS, _KIND_COLUMNS, PALETTE, strict=False):
        above = below + (100 * channels[column] / channels["n_epochs"]).to_numpy()
        ax.stairs(above, np.arange(len(place) + 1) - 0.5, baseline=below, fill=True, color=colour, label=kind, lw=0)
        below = above
    named = np.sort(np.argsort(-below, kind="stable")[:_MOST_NAMES])
    named = named if len(place) <= _MOST_NAMES else named[below[named] > 2]
    ax.set_xticks(named, channels["channel"].to_numpy()[named], rotation=90, fontsize=7)
    ax.set(title=title, ylabel="Epochs (%)", ylim=(0, max(10, 1.05 * below.max())), xlim=(-0.5, len(place) - 0.5))
    peaks, gone = ax.twinx(), channels["left_out"].to_numpy(bool)
    for rows, marker in [(~gone, "."), (gone, "x")]:
        peaks.plot(place[rows], channels["typical_peak"][rows], marker, color=BLACK)
    peaks.set(ylabel="Median peak", ylim=(0, 1.1 * np.nan_to_num(channels["typical_peak"].max()) or 1))
