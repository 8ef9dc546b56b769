"""The steps of CMR, each beside its derivative.

No context vector or weight matrix is ever formed. All that a layer does in a list of n words is to add up 2n + 1
vectors, so it is enough to know their inner products. In `Layers`, rows 0 to n - 1 are the words' patterns u, row n is
the start unit, and the rows after it are the context c just after each word. Context is held as its product with each.

A function named ``..._back`` takes the derivatives of the log-likelihood by what its namesake gave, and adds those by
what it took. They are kept in second copies, `d` and `d_values`, of `Layers` and of the values.
"""

from typing import NamedTuple

import numpy as np

from episodica.arrays import FloatArray, IndexArray
from episodica.compiled import compiled
from episodica.recall.cmr import parameters
from episodica.recall.cmr.parameters import (
    B_DISTRACT,
    B_ENC,
    B_ENC_F,
    B_REC,
    B_REC_F,
    B_RETENTION,
    B_START,
    LCF,
    LFC,
    P1,
    P2,
    W,
)

LOW, HIGH = np.array([one[:2] for one in parameters.PARAMETERS.values()], float).T.copy()
BASE, LIST_SLOPE, STEP_SLOPE, IN_LIST = range(4)
"""The rows of `values`: each parameter, its slope on a list's signal or on a step's, and its value in this list."""
ITEM, FEATURE = 0, 1
ARITHMETIC = {"fastmath": {"contract", "reassoc", "nsz", "arcp"}, "error_model": "numpy"}
# These allocate nothing, and counting references to their arrays would cost more than their arithmetic.
step = compiled(
    uses=[__file__, parameters.__file__], _nrt=False, forceinline=True, no_cpython_wrapper=True, **ARITHMETIC
)


class Layers(NamedTuple):
    """What the item layer and the feature layer hold during one list."""

    products: FloatArray
    """Shape (layer, row, row)."""
    retrieving: FloatArray
    """Each row's weight in the context F that its word retrieves."""
    cuing: FloatArray
    """Each row's weight in its word's support G, before the layer's share."""
    context: FloatArray
    """Shape (layer, output, row): the context before each output."""


@step
def varied(values: FloatArray, signals: FloatArray, name: int) -> float:
    """Return a parameter at the word or recall that has these signals."""
    return min(max(values[IN_LIST, name] + values[STEP_SLOPE, name] * signals[name], LOW[name]), HIGH[name])


@step
def varied_back(values: FloatArray, d_values: FloatArray, signals: FloatArray, name: int, change: float) -> None:
    if LOW[name] <= values[IN_LIST, name] + values[STEP_SLOPE, name] * signals[name] <= HIGH[name]:
        d_values[IN_LIST, name] += change
        d_values[STEP_SLOPE, name] += change * signals[name]


@step
def kept(rate: float, overlap: float) -> tuple[float, float, float]:
    """Return the share of context that a drift keeps, sqrt(1 + B^2 (d^2 - 1)) - B d, and its derivatives by B and d."""
    root = np.sqrt(max((1 - rate) * (1 + rate) + (rate * overlap) ** 2, 1e-60))
    share = root - rate * overlap
    return share, -(rate + overlap * share) / root, -rate * share / root


@step
def share_of(values: FloatArray, layer: int) -> float:
    return values[IN_LIST, W] if layer == FEATURE else 1 - values[IN_LIST, W]


@step
def learn(at: Layers, values: FloatArray, signals: FloatArray, n: int) -> None:
    """Set the weights of F_i = (1 - Lfc) u_i + Lfc c_i and G_i = (1 - Lcf) u_i + (Lcf + P1 exp(-P2 (i - 1))) c_i."""
    primacy, decay = values[IN_LIST, P1], np.exp(-values[IN_LIST, P2])
    for i in range(n):
        at.retrieving[i], at.retrieving[n + 1 + i] = 1 - values[IN_LIST, LFC], varied(values, signals[i], LFC)
        at.cuing[i], at.cuing[n + 1 + i] = 1 - values[IN_LIST, LCF], varied(values, signals[i], LCF) + primacy
        primacy *= decay


@step
def learn_back(d: Layers, values: FloatArray, d_values: FloatArray, signals: FloatArray, n: int) -> None:
    gradient, decay = 1.0, np.exp(-values[IN_LIST, P2])
    for i in range(n):
        d_values[IN_LIST, LFC] -= d.retrieving[i]
        d_values[IN_LIST, LCF] -= d.cuing[i]
        varied_back(values, d_values, signals[i], LFC, d.retrieving[n + 1 + i])
        varied_back(values, d_values, signals[i], LCF, d.cuing[n + 1 + i])
        d_values[IN_LIST, P1] += d.cuing[n + 1 + i] * gradient
        d_values[IN_LIST, P2] -= d.cuing[n + 1 + i] * gradient * values[IN_LIST, P1] * i
        gradient *= decay


@step
def study(at: Layers, layer: int, values: FloatArray, signals: FloatArray, cosines: FloatArray, n: int) -> None:
    """Drift towards a new distractor and then towards each word, and leave the context with which recall starts."""
    products = at.products[layer]
    for i in range(n):
        word, given = products[i], cosines[i]
        for j in range(n):
            word[j] = given[j]
        products[i, n] = products[n, i] = 0
    products[n, n] = 1
    for i in range(n):
        row, rate = n + 1 + i, varied(values, signals[i], B_ENC_F if layer == FEATURE else B_ENC)
        left = kept(varied(values, signals[i], B_DISTRACT), 0.0)[0]
        left *= kept(rate, left * products[row - 1, i])[0]
        before, word, after = products[row - 1], products[i], products[row]
        for j in range(row):
            after[j] = products[j, row] = left * before[j] + rate * word[j]
        after[row] = 1
    rate, left = values[IN_LIST, B_START], kept(values[IN_LIST, B_RETENTION], 0.0)[0]
    left *= kept(rate, left * products[2 * n, n])[0]
    for j in range(2 * n + 1):
        at.context[layer, 0, j] = left * products[2 * n, j] + rate * products[n, j]


@step
def study_back(
    at: Layers, d: Layers, layer: int, values: FloatArray, d_values: FloatArray, signals: FloatArray, n: int
) -> None:
    products, d_products, change = at.products[layer], d.products[layer], d.context[layer, 0]
    d_pause, d_rate = _pause_and_drift_back(
        products, d_products, change[: 2 * n + 1], 2 * n, n, values[IN_LIST, B_RETENTION], values[IN_LIST, B_START]
    )
    d_values[IN_LIST, B_RETENTION] += d_pause
    d_values[IN_LIST, B_START] += d_rate
    name = B_ENC_F if layer == FEATURE else B_ENC
    for i in range(n - 1, -1, -1):
        row = n + 1 + i
        for j in range(row):
            change[j] = d_products[row, j] + d_products[j, row]
        pause, rate = varied(values, signals[i], B_DISTRACT), varied(values, signals[i], name)
        d_pause, d_rate = _pause_and_drift_back(products, d_products, change[:row], row - 1, i, pause, rate)
        varied_back(values, d_values, signals[i], B_DISTRACT, d_pause)
        varied_back(values, d_values, signals[i], name, d_rate)


@step
def _pause_and_drift_back(
    products: FloatArray, d_products: FloatArray, change: FloatArray, before: int, to: int, pause: float, rate: float
) -> tuple[float, float]:
    """Return the derivatives by the rates of a distraction and of the drift after it, from one row towards another."""
    left, left_by_pause, _ = kept(pause, 0.0)
    overlap = products[before, to]
    share, by_rate, by_overlap = kept(rate, left * overlap)
    d_both = _add_back(products[before], d_products[before], left * share, change)
    d_rate = _add_back(products[to], d_products[to], rate, change)
    d_overlap = d_both * left * by_overlap
    d_products[before, to] += d_overlap * left
    return (d_both * share + d_overlap * overlap) * left_by_pause, d_rate + d_both * left * by_rate


@step
def _add_back(term: FloatArray, d_term: FloatArray, weight: float, change: FloatArray) -> float:
    """For a sum that holds weight * term, add to the term's derivatives, and return the weight's."""
    d_weight = 0.0
    for j in range(len(change)):
        d_weight += change[j] * term[j]
        d_term[j] += weight * change[j]
    return d_weight


@step
def support(at: Layers, layer: int, share: float, output: int, credited: IndexArray, total: FloatArray) -> None:
    """Add the layer's G_i . c to the `total` of each word. All of a word's presentations support the credited one."""
    n, context = len(total), at.context[layer, output]
    learned, of_learned = at.cuing[n + 1 :], context[n + 1 :]
    for i in range(n):
        word = np.uintp(credited[i])
        total[word] += share * ((word == np.uintp(i)) * at.cuing[i] * context[i] + learned[i] * of_learned[i])


@step
def support_back(
    at: Layers, d: Layers, layer: int, share: float, output: int, credited: IndexArray, change: FloatArray
) -> float:
    """Return the derivative by the share. `change` is 0 at presentations that are not credited."""
    n, context, d_context, d_share = len(change), at.context[layer, output], d.context[layer, output], 0.0
    for i in range(n):
        for row, own in ((np.uintp(i), change[i]), (np.uintp(n + 1 + i), change[np.uintp(credited[i])])):
            d_share += own * at.cuing[row] * context[row]
            d.cuing[row] += share * own * context[row]
            d_context[row] += share * own * at.cuing[row]
    return d_share


@step
def _retrieved(at: Layers, layer: int, output: int, word: int, chain: IndexArray) -> tuple[float, float]:
    """Return 1 / |F| of a word, and the cosine of F with context. `chain` leads from a row to the word's next."""
    square, overlap, row = 0.0, 0.0, word
    while row >= 0:
        overlap += at.retrieving[row] * at.context[layer, output, row]
        other = word
        while other >= 0:
            square += at.retrieving[row] * at.retrieving[other] * at.products[layer, row, other]
            other = chain[other]
        row = chain[row]
    scale = 1 / np.sqrt(square)
    return scale, overlap * scale


@step
def reinstate(
    at: Layers, layer: int, values: FloatArray, signals: FloatArray, output: int, word: int, chain: IndexArray
) -> None:
    """Drift towards the context that the recalled word retrieves."""
    rate = varied(values, signals, B_REC_F if layer == FEATURE else B_REC)
    scale, overlap = _retrieved(at, layer, output, word, chain)
    before, after = at.context[layer, output], at.context[layer, output + 1]
    share, row = kept(rate, overlap)[0], word
    while row >= 0:
        weight, term = rate * scale * at.retrieving[row], at.products[layer, row]
        if row == word:
            for j in range(len(chain)):
                after[j] = share * before[j] + weight * term[j]
        else:
            for j in range(len(chain)):
                after[j] += weight * term[j]
        row = chain[row]


@step
def reinstate_back(
    at: Layers,
    d: Layers,
    layer: int,
    values: FloatArray,
    d_values: FloatArray,
    signals: FloatArray,
    output: int,
    word: int,
    chain: IndexArray,
) -> None:
    name = B_REC_F if layer == FEATURE else B_REC
    rate, change = varied(values, signals, name), d.context[layer, output + 1, : len(chain)]
    scale, overlap = _retrieved(at, layer, output, word, chain)
    share, by_rate, by_overlap = kept(rate, overlap)
    d_share = _add_back(at.context[layer, output], d.context[layer, output], share, change)
    d_rate, row = 0.0, word
    while row >= 0:
        weight = scale * at.retrieving[row]
        d_weight = _add_back(at.products[layer, row], d.products[layer, row], rate * weight, change)
        d_rate += d_weight * weight
        d.retrieving[row] += d_weight * rate * scale
        row = chain[row]
    varied_back(values, d_values, signals, name, d_rate + d_share * by_rate)
    d_overlap = d_share * by_overlap
    d_square, row = -(d_rate * rate + d_overlap * overlap) * scale**2 / 2, word
    while row >= 0:
        d.retrieving[row] += d_overlap * scale * at.context[layer, output, row]
        d.context[layer, output, row] += d_overlap * scale * at.retrieving[row]
        other = word
        while other >= 0:
            d.retrieving[row] += 2 * d_square * at.retrieving[other] * at.products[layer, row, other]
            d.products[layer, row, other] += d_square * at.retrieving[row] * at.retrieving[other]
            other = chain[other]
        row = chain[row]
    for j in range(len(change)):
        change[j] = 0  # ready for the next list
