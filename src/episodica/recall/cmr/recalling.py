"""CMR over a person's lists: the likelihood of their recalls with its gradient, and simulated recalls."""

import numpy as np

from episodica.arrays import FloatArray, IndexArray
from episodica.compiled import compiled
from episodica.recall.cmr import context, lists, parameters
from episodica.recall.cmr.context import BASE, FEATURE, HIGH, IN_LIST, LIST_SLOPE, LOW, Layers, step
from episodica.recall.cmr.lists import Lists
from episodica.recall.cmr.parameters import DFF, X1, X2, T, W

FLOOR = 1e-5
"""The least probability that an event counts for."""
LEAST_SUPPORT = LEAST_STOP = 1e-6
_ABSENT = np.array(list(parameters.ABSENT.values()))
_NEGLIGIBLE = -40.0  # exp of this is below the rounding error of 1
whole = compiled(uses=[context.__file__, lists.__file__, parameters.__file__], **context.ARITHMETIC)


@compiled(uses=[context.__file__, lists.__file__, parameters.__file__], inline="always")
def _workspace(data: Lists) -> tuple[Layers, FloatArray]:
    """Return zeros for the layers, and for the values."""
    _, n_layers, n, _ = data.cosines.shape
    rows = 2 * n + 1
    products, contexts = np.zeros((n_layers, rows, rows)), np.zeros((n_layers, n + 1, rows))
    return Layers(products, np.zeros(rows), np.zeros(rows), contexts), np.zeros((4, len(_ABSENT)))


@step
def _unpack(data: Lists, vector: FloatArray, values: FloatArray) -> None:
    for name in range(len(_ABSENT)):
        values[BASE, name] = _ABSENT[name]
    for i in range(len(vector)):
        values[data.places[i, 0], data.places[i, 1]] = vector[i]


@step
def _study(data: Lists, number: int, at: Layers, values: FloatArray) -> None:
    signals, n = data.signals[number], data.length[number]
    for name in range(len(_ABSENT)):
        value = values[BASE, name] + values[LIST_SLOPE, name] * signals[0, name]
        values[IN_LIST, name] = min(max(value, LOW[name]), HIGH[name]) if values[LIST_SLOPE, name] else value
    context.learn(at, values, signals, n)
    for layer in range(len(at.products)):
        context.study(at, layer, values, signals, data.cosines[data.kind[number], layer], n)


@step
def _study_back(data: Lists, number: int, at: Layers, d: Layers, values: FloatArray, d_values: FloatArray) -> None:
    """Finish the derivatives of all the lists that were studied like this one, and clear what they used."""
    signals, n = data.signals[number], data.length[number]
    for layer in range(len(at.products)):
        context.study_back(at, d, layer, values, d_values, signals, n)
    context.learn_back(d, values, d_values, signals, n)
    for name in range(len(_ABSENT)):
        if LOW[name] <= values[BASE, name] + values[LIST_SLOPE, name] * signals[0, name] <= HIGH[name]:
            d_values[BASE, name] += d_values[IN_LIST, name]
            d_values[LIST_SLOPE, name] += d_values[IN_LIST, name] * signals[0, name]
        d_values[IN_LIST, name] = 0
    for row in range(2 * n + 1):
        d.retrieving[row] = d.cuing[row] = 0
        for layer in range(len(at.products)):
            d.context[layer, 0, row] = 0
            for other in range(2 * n + 1):
                d.products[layer, row, other] = 0


@step
def _compete(
    data: Lists, number: int, at: Layers, values: FloatArray, output: int, supports: FloatArray, logits: FloatArray
) -> None:
    """Follow the list's last recall, then give each word its support a, and 2 a / T less the greatest of those."""
    n, kind, recalls = len(supports), data.kind[number], data.recalls[number]
    for i in range(n):
        supports[i] = 0
    for layer in range(len(at.products)):
        if output:
            signals, chain = data.signals[number, output - 1], data.chain[kind, : 2 * n + 1]
            context.reinstate(at, layer, values, signals, output - 1, recalls[output - 1], chain)
        context.support(at, layer, context.share_of(values, layer), output, data.credited[kind], supports)
    if output and values[IN_LIST, DFF]:
        for i in range(n):
            supports[i] += values[IN_LIST, DFF] * data.cosines[kind, FEATURE, recalls[output - 1], i]
    most, sharpness, turns = 0.0, 2 / values[IN_LIST, T], data.turn[number]
    for i in range(n):
        logits[i] = max(supports[i], LEAST_SUPPORT) * sharpness if turns[i] >= output else _NEGLIGIBLE
        most = logits[i] if logits[i] > most else most
    for i in range(n):
        logits[i] = max(logits[i] - most, _NEGLIGIBLE)


@step
def _compete_back(
    data: Lists,
    number: int,
    at: Layers,
    d: Layers,
    values: FloatArray,
    d_values: FloatArray,
    output: int,
    change: FloatArray,
) -> None:
    """`change` has the derivatives by the words' supports."""
    n, kind, recalls = len(change), data.kind[number], data.recalls[number]
    for layer in range(len(at.products)):
        d_share = context.support_back(
            at, d, layer, context.share_of(values, layer), output, data.credited[kind], change
        )
        d_values[IN_LIST, W] += d_share if layer == FEATURE else -d_share
        if output:
            signals, chain = data.signals[number, output - 1], data.chain[kind, : 2 * n + 1]
            context.reinstate_back(at, d, layer, values, d_values, signals, output - 1, recalls[output - 1], chain)
        if output and layer == FEATURE:
            d_cuing = 0.0
            for i in range(n):
                d_cuing += change[i] * data.cosines[kind, FEATURE, recalls[output - 1], i]
            d_values[IN_LIST, DFF] += d_cuing


@step
def _exponentiate(logits: FloatArray) -> None:
    """Take exp of numbers from -40 to 0 in place, to 1e-13. Unlike the C library's, this does several at a time."""
    for i in range(len(logits)):
        x, series = logits[i] / 128, 1.0
        for order in (12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1):
            series = 1 + series * x * (1 / order)
        for _ in range(7):
            series *= series
        logits[i] = series


@step
def _stop(unclipped: float, output: int, n_words: int) -> float:
    return 1.0 if output == n_words else min(max(unclipped, LEAST_STOP), 1 - LEAST_STOP)


@whole
def evaluate(data: Lists, chosen: IndexArray, events: FloatArray, gradient: FloatArray, vector: FloatArray) -> float:
    """Return the log-likelihood of the `chosen` lists, which is quickest if those of one kind are together.

    Unless they are empty, `gradient` gets its derivatives, and `events`, shape (list, output), the probability of each
    recall and then of the stop.
    """
    (at, values), (d, d_values) = _workspace(data), _workspace(data)
    supports, odds = np.empty(data.turn.shape[1] ** 2), np.empty(data.turn.shape[1] ** 2)
    return _evaluate(data, chosen, events, vector, gradient, at, values, d, d_values, supports, odds)


@step
def _evaluate(
    data: Lists,
    chosen: IndexArray,
    events: FloatArray,
    vector: FloatArray,
    gradient: FloatArray,
    at: Layers,
    values: FloatArray,
    d: Layers,
    d_values: FloatArray,
    supports: FloatArray,
    odds: FloatArray,
) -> float:
    _unpack(data, vector, values)
    total, product, growth = 0.0, 1.0, 1.0
    for place in range(len(chosen)):
        number = chosen[place]
        n, n_recalled, kind = data.length[number], data.n_recalled[number], data.kind[number]
        if place == 0 or kind != data.kind[chosen[place - 1]]:
            if place == 0 or data.course[number] != data.course[chosen[place - 1]]:
                _study(data, number, at, values)
                growth = np.exp(values[IN_LIST, X2])
            elif len(at.products) > FEATURE:
                context.study(at, FEATURE, values, data.signals[number], data.cosines[kind, FEATURE], n)
        for k in range(n_recalled):
            _compete(data, number, at, values, k, supports[k * n : k * n + n], odds[k * n : k * n + n])
        _exponentiate(odds[: n_recalled * n])

        unclipped = values[IN_LIST, X1]
        for k in range(n_recalled + 1):
            stop = p = _stop(unclipped, k, data.n_words[number])
            if k < n_recalled:
                own, word, summed = odds[k * n : k * n + n], data.recalls[number, k], 0.0
                for i in range(n):
                    summed += own[i]
                p = (1 - stop) * own[word] / summed
                if len(gradient):
                    sharpness = 2 / values[IN_LIST, T] if p > FLOOR else 0.0
                    own[word] -= summed
                    d_values[IN_LIST, T] -= (
                        _choice_back(supports[k * n :], own, -sharpness / summed) / values[IN_LIST, T]
                    )
            if p > FLOOR and stop == unclipped:
                by_log_stop = -stop / (1 - stop) if k < n_recalled else 1.0
                d_values[IN_LIST, X1] += by_log_stop / values[IN_LIST, X1]
                d_values[IN_LIST, X2] += by_log_stop * k
            if len(events):
                events[number, k] = p
            product *= FLOOR if p < FLOOR else p
            if product < 1e-290:
                total, product = total + np.log(product), 1.0
            unclipped = min(unclipped * growth, 2.0)

        if len(gradient):
            for k in range(n_recalled - 1, -1, -1):
                _compete_back(data, number, at, d, values, d_values, k, odds[k * n : k * n + n])
            if place == len(chosen) - 1 or kind != data.kind[chosen[place + 1]]:
                _study_back(data, number, at, d, values, d_values)
    for i in range(len(gradient)):
        gradient[i] = d_values[data.places[i, 0], data.places[i, 1]]
    return total + np.log(product)


@step
def _choice_back(supports: FloatArray, odds: FloatArray, scale: float) -> float:
    """Scale `odds` into the derivatives by the supports, and return the sum of those times the supports."""
    weighted = 0.0
    for i in range(len(odds)):
        weighted += odds[i] * scale * max(supports[i], LEAST_SUPPORT)
        odds[i] = odds[i] * scale if supports[i] > LEAST_SUPPORT else 0.0
    return weighted


@whole
def recall_anew(data: Lists, vector: FloatArray, chances: FloatArray) -> None:
    """Fill in the recalls of lists that have none. `chances` are uniform numbers, shape (list, output, 2)."""
    at, values = _workspace(data)
    supports, odds = np.empty(data.turn.shape[1]), np.empty(data.turn.shape[1])
    _unpack(data, vector, values)
    for number in range(len(data.length)):
        n = data.length[number]
        _study(data, number, at, values)
        for k in range(data.n_words[number]):
            if chances[number, k, 0] < _stop(values[IN_LIST, X1] * np.exp(values[IN_LIST, X2] * k), k, n):
                break
            _compete(data, number, at, values, k, supports[:n], odds[:n])
            _exponentiate(odds[:n])
            word, summed = 0, 0.0
            for i in range(n):
                summed += odds[i]
            left = summed * chances[number, k, 1]
            for i in range(n):
                if data.turn[number, i] >= k and left >= 0:
                    word, left = i, left - odds[i]
            data.recalls[number, k], data.turn[number, word], data.n_recalled[number] = word, k, k + 1
