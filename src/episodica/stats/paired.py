"""The one-sample t test, which also serves for paired differences."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special


class TTest(NamedTuple):
    """A mean with its 95% interval, two-sided test and effect size. What cannot be estimated is NaN."""

    mean: float
    ci_low: float = np.nan
    ci_high: float = np.nan
    t: float = np.nan
    df: float = np.nan
    p: float = np.nan
    d: float = np.nan


def one_sample_t(values: ArrayLike, null: float = 0) -> TTest:
    """Test whether the mean of `values` differs from `null`. Missing values are left out."""
    sample = np.asarray(values, float)
    sample = sample[~np.isnan(sample)]
    if sample.size < 2:
        return TTest(float(sample[0]) if sample.size else np.nan)
    mean, sd, df = float(sample.mean()), float(sample.std(ddof=1)), sample.size - 1
    if np.ptp(sample) <= 1e-12 * abs(mean):  # a spread that is only rounding would give a huge t
        return TTest(mean, mean, mean, df=df)
    error = sd / sample.size**0.5
    t, margin = (mean - null) / error, float(special.stdtrit(df, 0.975)) * error
    return TTest(mean, mean - margin, mean + margin, t, df, 2 * float(special.stdtr(df, -abs(t))), (mean - null) / sd)


def t_test_power(d: float, n: int) -> float:
    """Return the power of a two-sided one-sample t test at .05 for the standardised effect `d`."""
    critical, shift = special.stdtrit(n - 1, 0.975), abs(d) * np.sqrt(n)
    # SciPy gives NaN for a tail that underflows.
    below, far_side = np.nan_to_num(special.nctdtr(n - 1, shift, [critical, -critical]))
    return float(1 - below + far_side) if np.isfinite(d) else np.nan
