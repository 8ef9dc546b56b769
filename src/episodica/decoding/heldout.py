"""Decoders trained without each fold in turn, and what they make of its trials.

Signals have the shape (time, trial, feature). Even means and scales come from the training trials alone.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from episodica.arrays import Float32Array, FloatArray, IndexArray
from episodica.decoding.auc import count_wins, mean_auc
from episodica.decoding.design import Design
from episodica.decoding.ridge import ridge_weights, row_space
from episodica.decoding.trials import centred

_BATCH_VALUES = 2e7  # bounds the evidence that is held at once
_ROUNDING = 1e-10  # a feature with less than this share of its squares left over is constant


@dataclass(frozen=True)
class Decoded:
    """Held-out results within one phase."""

    auc: FloatArray
    """Shape (labelling, time)."""
    generalisation: FloatArray
    """Shape (time trained, time tested)."""
    evidence: FloatArray
    """Shape (time, trial, output), in SDs of the training trials' evidence."""
    patterns: FloatArray
    """Each feature's correlation with the evidence (Haufe et al. 2014), times that of the evidence with the target, so
    that it is small where there is nothing to decode. From the training trials; shape (time, feature, output)."""


@dataclass(frozen=True)
class Probes:
    """Trials of another phase, each of which is decoded by the fold that held out its study trial."""

    rows: IndexArray
    """Which of that phase's trials they are."""
    studied: IndexArray
    rivals: NDArray[np.bool_]
    confounds: FloatArray
    """Orthonormal columns, which are regressed out of the evidence."""

    @classmethod
    def of(cls, rows: IndexArray, studied: IndexArray) -> "Probes":
        """Take trials that are all compared, with no confounds."""
        return cls(rows, studied, np.ones((len(rows), len(rows)), bool), np.empty((len(rows), 0)))


class _Decoder:
    """One fold's decoders, at every time and for every labelling."""

    def __init__(
        self, signal: Float32Array, design: Design, coded: Float32Array, training: IndexArray, penalty: float | None
    ) -> None:
        self._design = design
        scores, confounds = signal.take(training, axis=1), design.confounds[training]
        basis = row_space(confounds.T)
        self._loadings = np.linalg.lstsq(confounds, basis)[0].astype(np.float32)
        basis = basis.astype(np.float32)
        self._explained = basis.T @ scores
        scores -= _product(basis, self._explained)
        squares = np.einsum("tnf,tnf->tf", scores, scores)
        varies = squares > _ROUNDING * np.einsum("tcf,tcf->tf", self._explained, self._explained)
        scale = np.sqrt(len(training)) / np.sqrt(np.where(varies, squares, np.inf))
        scores *= (scale := scale.astype(np.float32))[:, None]

        targets = coded[training] - coded[training].mean(axis=0)
        if design.within and confounds.shape[1] > 1:
            # Otherwise the groups' drift enters both the weights and the confounds' fit, and their product is a bias.
            inside = centred(confounds, design.groups[training])
            targets -= inside @ (np.linalg.pinv(inside, rtol=1e-9) @ targets)
        # With more targets than trials, it is quicker to find each training trial's part and mix those afterwards.
        self._mix = targets if targets.shape[1] > len(training) else None
        weights = ridge_weights(scores, targets if self._mix is None else np.eye(len(training), dtype="f"), penalty)
        true = self._labellings(weights, slice(1))
        output = scores @ true
        spread = np.where((sd := output.std(axis=1, keepdims=True)) > 0, sd, np.inf)
        output, target = output / spread, targets[:, : design.n_outputs]
        fit = (output * target).mean(axis=1, keepdims=True) / np.maximum(target.std(axis=0), 1e-30)
        self.patterns = fit * (scores.swapaxes(1, 2) @ output) / len(training)
        self.spread, self._weights, self._true = spread, weights * scale[..., None], true * scale[..., None]

    def _labellings(self, parts: Float32Array, batch: slice) -> Float32Array:
        outputs = slice((batch.start or 0) * self._design.n_outputs, batch.stop * self._design.n_outputs)
        return parts[..., outputs] if self._mix is None else parts @ self._mix[:, outputs]

    def residual(self, signal: Float32Array, rows: IndexArray) -> Float32Array:
        """Return the trials less what the training trials' mean and confounds predict."""
        basis = self._design.confounds[rows].astype(np.float32) @ self._loadings
        return signal.take(rows, axis=1) - _product(basis, self._explained)

    def evidence(self, signal: Float32Array) -> Iterator[tuple[slice, Float32Array]]:
        """Yield batches of labellings, with their evidence (trial, labelling, output, time)."""
        parts, (n_times, n_trials, _) = signal @ self._weights, signal.shape
        n_labellings, n_outputs = len(self._design.values), self._design.n_outputs
        step = max(int(_BATCH_VALUES / (n_times * n_trials * n_outputs)), 1)
        for start in range(0, n_labellings, step):
            batch = slice(start, start + step)
            yield batch, self._labellings(parts, batch).transpose(1, 2, 0).reshape(n_trials, -1, n_outputs, n_times)

    def crossed(self, signal: Float32Array, trained: IndexArray) -> Float32Array:
        """Return the evidence of these times' decoders at every time, shape (trial, 1, output, trained × tested)."""
        weights = self._true[trained].transpose(2, 0, 1).reshape(-1, signal.shape[2])
        by_trial = np.ascontiguousarray(signal.transpose(1, 2, 0))
        return (weights @ by_trial).reshape(len(by_trial), 1, self._design.n_outputs, len(trained) * len(signal))


def _product(basis: np.ndarray, parts: np.ndarray) -> np.ndarray:
    return basis * parts if basis.shape[1] == 1 else basis @ parts  # matmul is slow over an axis of length 1


def _decoders(signal: Float32Array, design: Design, penalty: float | None) -> Iterator[tuple[IndexArray, _Decoder]]:
    coded = design.coded()
    for fold in np.unique(design.folds):
        held_out = design.folds == fold
        yield np.flatnonzero(held_out), _Decoder(signal, design, coded, np.flatnonzero(~held_out), penalty)


def decode_times(
    signal: Float32Array,
    design: Design,
    penalty: float | None = None,
    crossed: IndexArray | None = None,
    probes: Probes | None = None,
) -> Decoded:
    """Train and test at each time, and train at each of the times `crossed` to test at all of them.

    With `probes`, the trials are those of a test, and its rivals and confounds hold.
    """
    crossed = np.arange(0) if crossed is None else crossed
    (n_times, n_trials, n_features), n_outputs = signal.shape, design.n_outputs
    wins, pairs = (np.zeros((len(design.values), n_outputs, size)) for size in (n_times, 1))
    crossed_wins, patterns = np.zeros((1, n_outputs, len(crossed) ** 2)), np.zeros((n_times, n_features, n_outputs))
    evidence = np.empty((n_times, n_trials, n_outputs))
    for rows, decoder in _decoders(signal, design, penalty):
        residual = decoder.residual(signal, rows)
        rivals = design.rivals(rows) if probes is None else probes.rivals[np.ix_(rows, rows)]
        for batch, found in decoder.evidence(residual):
            won, compared = count_wins(found, design.values[batch, rows], rivals)
            wins[batch] += won
            pairs[batch] += compared
            if not batch.start:
                evidence[:, rows] = found[:, 0].transpose(2, 0, 1) / decoder.spread
        if len(crossed):
            crossed_wins += count_wins(decoder.crossed(residual[crossed], crossed), design.values[:1, rows], rivals)[0]
        patterns += decoder.patterns * len(rows) / n_trials
    generalisation = mean_auc(crossed_wins, pairs[:1]).reshape(len(crossed), len(crossed))
    return Decoded(mean_auc(wins, pairs), generalisation, evidence, patterns)


def decode_across(
    study: Float32Array, design: Design, test: Float32Array, probes: Probes, penalty: float | None = None
) -> FloatArray:
    """Train at each time of `study`, and return the AUC at each time of `test`: shape (labelling, trained, tested).

    Only the training labels are ever permuted. `study` must have one time if there are permutations.
    """
    n_labellings, n_points = len(design.values), len(study) * len(test)
    evidence = np.zeros((len(probes.studied), n_labellings, design.n_outputs, n_points), np.float32)
    for rows, decoder in _decoders(study, design, penalty):
        own = np.isin(probes.studied, rows)
        if not own.any():
            continue
        # The phases differ in their mean, which each fold's decoder would turn into an offset of its own.
        signal = test[:, own] - (0 if own.all() else test[:, ~own].mean(axis=1, keepdims=True))
        if n_labellings == 1:
            evidence[own] = decoder.crossed(signal, np.arange(len(study)))
        else:
            for batch, found in decoder.evidence(signal):
                evidence[own, batch] = found
    flat, basis = evidence.reshape(len(evidence), -1), probes.confounds.astype(np.float32)
    flat -= basis @ (basis.T @ flat)
    values = np.tile(design.values[0, probes.studied], (n_labellings, 1))
    return mean_auc(*count_wins(evidence, values, probes.rivals)).reshape(n_labellings, len(study), len(test))
