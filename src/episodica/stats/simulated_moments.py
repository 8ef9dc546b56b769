"""Fitting a noisy simulator to observed means (the method of simulated moments). Parameters lie in the unit cube."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import optimize, special
from threadpoolctl import threadpool_limits

from episodica.arrays import FloatArray

_EFFECT_LEVEL = 0.01


class Moments(NamedTuple):
    """Observed means, and the covariance of their sampling errors."""

    means: FloatArray
    covariance: FloatArray

    @property
    def errors(self) -> FloatArray:
        return np.sqrt(np.diag(self.covariance))

    def distance(self, simulated: FloatArray) -> float:
        """Return the root mean square difference, in standard errors. A missing proportion is as far off as can be."""
        return float(np.sqrt(np.mean((np.nan_to_num(simulated - self.means, nan=1) / self.errors) ** 2)))


def search(loss: Callable[[FloatArray], float], size: int, evaluations: int, seed: int) -> FloatArray:
    """Return the point at which PyBADS, starting from the centre, finds a noisy loss to be lowest."""
    from pybads import BADS

    options = {
        "uncertainty_handling": True,
        "max_fun_evals": evaluations,
        "noise_final_samples": 0,  # `refine` makes better use of those simulations
        "random_seed": seed,
        "display": "off",
        "show_tips": False,
    }
    ones = np.ones(size)
    # A resumed run must ask for the same points again, so the arithmetic may not depend on the number of cores.
    with threadpool_limits(1):
        return BADS(loss, ones / 2, 0 * ones, ones, 0.05 * ones, 0.95 * ones, options=options).optimize()["x"].ravel()


def box_around(point: FloatArray, reach: float | FloatArray) -> tuple[FloatArray, FloatArray]:
    return np.clip(point - reach, 0, 1), np.clip(point + reach, 0, 1)


def refine(
    points: FloatArray, values: FloatArray, centre: FloatArray, reach: float | FloatArray, observed: Moments
) -> tuple[FloatArray, FloatArray]:
    """Return the best point within `reach` of `centre`, and its standard errors.

    A search sees only how far each simulation missed. This also uses the direction: it regresses each measure on the
    parameters, over all simulated individuals nearby, and solves those planes for the observed means. The errors are
    by the delta method, from the noise of both the data and the simulations. They are infinite for a parameter that
    has no detectable effect on any measure.

    Parameters
    ----------
    points, values
        Each simulated individual's parameters and measures, with NaN for a measure that they lack.
    """
    low, high = box_around(centre, reach)
    near = np.all((points >= low) & (points <= high), axis=1)
    planes, uncertainties = [], []
    for measure in values.T:
        used = near & ~np.isnan(measure)
        design = np.column_stack([np.ones(used.sum()), points[used] - centre])
        if len(design) < 2 * design.shape[1]:
            return centre, np.full(len(centre), np.inf)
        inverse = np.linalg.pinv(design.T @ design)
        planes.append(inverse @ design.T @ measure[used])
        residual = np.sum((measure[used] - design @ planes[-1]) ** 2) / (len(design) - design.shape[1])
        uncertainties.append(inverse * max(residual, 1e-12))
    levels, slopes, uncertainty = np.array(planes)[:, 0], np.array(planes)[:, 1:], np.array(uncertainties)

    weighted, misses = slopes / observed.errors[:, None], (observed.means - levels) / observed.errors
    step = optimize.lsq_linear(weighted, misses, (low - centre, high - centre)).x
    at = np.append(1, step)
    sensitivity = np.linalg.pinv(weighted) / observed.errors
    variances = np.diag(sensitivity @ (observed.covariance + np.diag(uncertainty @ at @ at)) @ sensitivity.T)
    chisq = np.sum(slopes**2 / np.diagonal(uncertainty, axis1=1, axis2=2)[:, 1:], axis=0)
    matters = special.chdtrc(len(slopes), chisq) < _EFFECT_LEVEL
    return np.clip(centre + step, 0, 1), np.where(matters, np.sqrt(np.abs(variances)), np.inf)
