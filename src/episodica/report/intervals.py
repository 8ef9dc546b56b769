"""The plots that reports share: each subject's point, and the mean with its 95% interval."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from episodica.report.page import BLACK, with_interval
from episodica.stats.paired import one_sample_t


def mean_and_interval(values: ArrayLike, form: str = ".2f", unit: str = "") -> str:
    """Return the subjects' mean in words, with its 95% interval if there are several. A percentage is a share."""
    mean, low, high = one_sample_t(values)[:3]
    low, high = np.clip([low, high], 0, 1) if form.endswith("%") else (low, high)
    return with_interval(mean, low, high, form, unit)


def means_caption(subjects: int, *, dots: bool = False) -> str:
    """Say what the marks are. One subject has no interval."""
    if subjects < 2:
        return "One subject's values."
    return f"Means of {subjects:,} subjects, with 95% intervals." + " A dot is one subject." * dots


def points_and_interval(
    axes: Any, x: float, values: ArrayLike, colour: str, label: str = "", width: float = 0.3
) -> None:
    """Draw the mean as a bar from 0, with the points and the interval over it."""
    sample = np.asarray(values, float)
    test = one_sample_t(sample)
    axes.bar(x, test.mean, width, color=colour, alpha=0.3, label=label or None)
    offsets = (np.arange(sample.size) * 0.618 + 0.2) % 1 - 0.5
    axes.plot(x + 0.7 * width * offsets, sample, "o", color=colour, ms=2.6, alpha=0.75, mew=0, label="_subject")
    black = {"color": BLACK, "markerfacecolor": colour}  # no face is drawn, but it tells the figure's table the series
    axes.plot([x, x], [test.ci_low, test.ci_high], linewidth=1.4, label="_95% interval", **black)
    axes.plot(x, test.mean, "_", markersize=9, label="_mean", **black)


def points_beside_interval(ax: Any, place: float, values: pd.Series, colour: str, width: float = 0.3) -> None:
    """Draw a column of dots, and beside it their mean with its 95% interval."""
    values = values.dropna()
    test = one_sample_t(values)
    jitter = np.random.default_rng(0).uniform(-width, width / 3, len(values))
    ax.plot(place + jitter, values, "o", color=colour, alpha=0.55, markersize=4, markeredgewidth=0, label="_subject")
    ax.plot([place + width * 0.8] * 2, [test.ci_low, test.ci_high], color=BLACK, linewidth=1.4, label="_95% interval")
    ax.plot(place + width * 0.8, test.mean, "o", color=BLACK, markersize=4, label="_mean")
