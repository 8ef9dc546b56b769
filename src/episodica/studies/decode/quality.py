"""Each recording's quality: a section of the report, and a page of its own."""

from typing import Any

import pandas as pd

from episodica.ieeg.artefacts import KINDS
from episodica.ieeg.settings import ArtefactSettings
from episodica.recall.exclusions import counted
from episodica.report.page import BLACK, Page
from episodica.runs import Run

_RECORDING = ["subject", "session"]
_KIND_COLUMNS = [kind.replace(" ", "_") for kind in KINDS]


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
        percent_affected=("share", "mean"),
    )
    table = table.round(1).sort_values("percent_affected", ascending=False, kind="stable")
    table = table.drop(columns=[kind for kind in _KIND_COLUMNS if not table[kind].any()])
    caption = "Artefacts are counted once for each channel in each epoch."
    page.table(table.reset_index(), caption, max_rows=max_rows, digits=1)


def write_quality_page(run: Run, quality: pd.DataFrame, settings: ArtefactSettings) -> None:
    """Write quality.html and its figures, if the run has a folder."""
    if not run.out or quality.empty:
        return
    channels = _channels(quality)
    recordings = channels.groupby(_RECORDING, sort=False)
    finding = (
        f"{channels['left_out'].sum():,} of {len(channels):,} channels, over {counted(len(recordings), 'recording')}, "
        "were left out for their artefacts. exclusions.csv counts the epochs that were."
    )
    page = Page("Signal quality", finding, artefact_methods(settings))
    _add_recordings(page, channels, len(recordings))
    _add_maps(page, channels, recordings)
    if len(worst := channels[channels["share"] > 0].sort_values("share", ascending=False, kind="stable")):
        worst = worst[[*_RECORDING, "channel", "share", *_KIND_COLUMNS, "left_out"]]
        page.table(
            worst.rename(columns={"share": "percent_affected"}),
            "The channels with most artefacts. quality.csv has them all.",
            digits=1,
        )
    for name, text in page.files(run.record.contents("complete")).items():
        run.write(name.replace("report.html", "quality.html"), text)


def _channels(quality: pd.DataFrame) -> pd.DataFrame:
    """Pool each channel's phases."""
    marked = quality.assign(left_out=quality["excluded"].fillna("") != "")
    pooled = dict.fromkeys(["n_epochs", *_KIND_COLUMNS], "sum") | {"typical_peak": "first", "left_out": "any"}
    table = marked.groupby([*_RECORDING, "channel"], sort=False).agg(pooled).reset_index()
    return table.assign(share=100 * table[_KIND_COLUMNS].sum(axis=1) / table["n_epochs"])


def _add_maps(page: Page, channels: pd.DataFrame, recordings: Any) -> None:
    cells = channels.assign(row=recordings.ngroup(), column=recordings.cumcount() + 1)
    names = [f"{subject}, session {session}" if session else str(subject) for (subject, session), _ in recordings]
    gone = cells[cells["left_out"]]
    caption = "One row for each recording, and one cell for each of its channels, in the order of quality.csv."
    caption += " A cross marks a channel that was left out." * bool(len(gone))
    with page.figure("quality", caption, size=(9, 1.7 + 0.17 * len(names)), ncols=2, sharey=True) as (figure, axes):
        shown = [("share", "Epochs with an artefact (%)", "OrRd"), ("typical_peak", "Median peak", "Blues")]
        for ax, (column, title, shades) in zip(axes, shown, strict=True):
            grid = cells.pivot(index="row", columns="column", values=column)
            top = max(cells[column].fillna(0).max(), 10 if column == "share" else 1e-30)
            image = ax.pcolormesh(grid.columns, grid.index, grid, cmap=shades, vmin=0, vmax=top, rasterized=True)
            figure.colorbar(image, ax=ax, location="top", label=title)
            ax.plot(gone["column"], gone["row"], "x", color=BLACK)
            ax.locator_params(axis="x", integer=True)
            ax.set(xlabel="Channel", ylim=(len(names) - 0.5, -0.5))
        axes[0].set_yticks(range(len(names)), names, fontsize=8)
