"""The plot that the simulation reports share: each subject's point, and the mean with its 95% interval."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from episodica.stats.paired import one_sample_t

ZHENG = (
    "Zheng, Y., Liu, X. L., Nishiyama, S., Ranganath, C., & O'Reilly, R. C. (2022). Correcting the Hebbian mistake: "
    "Toward a fully error-driven hippocampus. PLOS Computational Biology, 18(10), e1010589."
)
LIU = (
    "Liu, X. L., Ranganath, C., & O'Reilly, R. C. (2024). A complementary learning systems model of how sleep "
    "moderates retrieval practice effects. Psychonomic Bulletin & Review. doi:10.3758/s13423-024-02489-1"
)
LEABRA = (
    "O'Reilly, R. C., Munakata, Y., Frank, M. J., Hazy, T. E., et al. (2012). Computational Cognitive Neuroscience."
)


def points_and_interval(
    axes: Any, x: float, values: ArrayLike, colour: str, label: str = "", width: float = 0.3
) -> None:
    sample = np.asarray(values, float)
    test = one_sample_t(sample)
    axes.bar(x, test.mean, width, color=colour, alpha=0.3, label=label or None)
    offsets = (np.arange(sample.size) * 0.618 + 0.2) % 1 - 0.5
    axes.plot(x + 0.7 * width * offsets, sample, "o", color=colour, markersize=2.6, alpha=0.75, markeredgewidth=0)
    axes.plot([x, x], [test.ci_low, test.ci_high], color="black", linewidth=1.4)
    axes.plot(x, test.mean, "_", color="black", markersize=9)


def subjects(count: int) -> str:
    return f"{count} simulated subject{'s' * (count != 1)}"
