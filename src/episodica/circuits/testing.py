"""Running tests: cued recall, old/new recognition and forced choice. None of them changes the network."""

from typing import Any

import numpy as np

from episodica.arrays import Float32Array as Floats
from episodica.circuits import scoring
from episodica.circuits.pairs import is_option
from episodica.circuits.stages import Choice, Recall, Recognition
from episodica.circuits.subject import Scores, Subject, Trials
from episodica.errors import InputError
from episodica.leabra import Probe
from episodica.leabra.weights import stream

Measures = dict[str, Any]
"""By name, a value for each trial."""


def run_test(subject: Subject, block: Recall, epoch: int | None = None) -> Scores:
    """Show each of a test's rows, and score what comes back."""
    scores: Scores = []
    for trials in subject.trials(block):
        showing = _Showing(subject, block, trials, epoch)
        if isinstance(block, Recognition):
            measures = _recognition(showing, block)
        else:
            measures = _choice(showing, block) if isinstance(block, Choice) else _recall(showing, block)
        names, labels = list(measures), {"test": block.name, "epoch": epoch}
        rows = zip(*(values.tolist() for values in measures.values()), strict=True)
        scores += [(p, dict(zip(names, row, strict=True), **labels)) for p, row in zip(trials.pairs, rows, strict=True)]
    return scores


class _Showing:
    """Some trials of a test, with what the answer layer should hold."""

    def __init__(self, subject: Subject, block: Recall, trials: Trials, epoch: int | None) -> None:
        self.subject, self.block, self.trials, self.epoch = subject, block, trials, epoch
        plan, self.label = subject.plan, f"{block.name}{epoch or ''}"
        self.layer, self.shown = plan.answer_layer(block, trials.asked), plan.shown(block, trials.asked)
        self.home = plan.circuit.parts[trials.asked].layer
        self.items = subject.now(block, {self.home: subject.with_word(trials.pairs, self.shown, trials.asked)})[
            self.home
        ]

    def run(self, *more: Probe) -> list[Floats]:
        """Return the answer layer's activity, and what further probes record."""
        (kind, pairs, given, _), probes = self.trials, [Probe(layer=self.layer), *more]
        # Named draws keep a test's noise apart from what other branches have tested on the network that they share.
        draws = [f"{self.label}/{pair['item']}" for pair in pairs]
        recording = self.subject.run(self.block, kind, pairs, given, probes, epoch=self.epoch, draws=draws)
        return [recording.array(probe.name) for probe in probes]

    def word(self, activity: Floats) -> Floats:
        return self.subject.lexicon.in_word_pools(self.trials.pairs, activity, self.trials.asked)

    def strength(self) -> Floats:
        layout = self.subject.plan.circuit.layout(self.layer)
        return scoring.match(self.items.reshape(-1, *layout), self.run()[0].reshape(-1, *layout))

    def random(self, purpose: str) -> np.random.Generator:
        return stream(self.subject.seed, f"{purpose}/{self.label}/{self.trials.pairs[0]['item']}")


def _recall(showing: _Showing, block: Recall) -> Measures:
    plan, (kind, pairs, given, asked) = showing.subject.plan, showing.trials
    cue_layer = plan.circuit.cue_layer if block.scoring == "completion" else None
    recalled, *cued = showing.run(*[Probe(layer=cue_layer, variable="act_q1")] if cue_layer else [])
    wanted, found = showing.word(showing.items), showing.word(recalled)
    labels, patterns = showing.subject.lexicon.known(asked)
    best, match, own = scoring.best_match(patterns, found, wanted)
    right, said = (own >= match - 1e-6) & (match >= block.threshold), labels[best]
    said[right] = [pair[asked] for pair, one in zip(pairs, right, strict=True) if one]
    # A target's error is its distance from the activity that its clamp would give it.
    highest = plan.during(block).network.layer(showing.layer).clamp.max
    sse = scoring.squared_error(np.minimum(wanted, highest if plan.role(kind, showing.layer) == "target" else 1), found)
    if block.scoring == "completion":
        right = scoring.completed(showing.items, recalled, cued[0] if cued else given.get(showing.home, 0 * recalled))
    return scoring.detection(wanted, found) | {
        "response": np.where(match >= block.threshold, said, ""),
        "correct": sse == 0 if block.scoring == "exact" else right,
        "sse": sse,
        "activity": scoring.evidence(found, wanted, np.arange(len(wanted))[:, None])[:, 0],
    }


def _recognition(showing: _Showing, block: Recognition) -> Measures:
    strength = showing.strength()
    studied = np.array([pair["item"] in showing.subject.studied for pair in showing.trials.pairs])
    old = strength + block.noise * showing.random("recognition").standard_normal(len(studied)) >= block.threshold
    return {"strength": strength, "studied": studied, "said_old": old, "correct": old == studied}


def _choice(showing: _Showing, block: Choice) -> Measures:
    subject, (kind, pairs, _, asked), rng = showing.subject, showing.trials, showing.random("choice")
    options = _options(showing, block, rng)
    labels, numbers = np.unique(options, return_inverse=True)
    numbers = np.where(options == "", -1, numbers.reshape(options.shape))
    if asked in showing.shown:
        strengths = []
        for column in options.T.tolist():
            offered = [
                p | {asked: label, "item": f"{p['item']}/{label}"} for p, label in zip(pairs, column, strict=True)
            ]
            given = subject.now(block, subject.given(block.trial, offered, showing.shown))
            strengths.append(_Showing(subject, block, Trials(kind, offered, given, asked), showing.epoch).strength())
        evidence = np.where(numbers < 0, -np.inf, np.transpose(strengths))
    else:
        patterns = subject.lexicon.codes(asked, labels.tolist()).reshape(len(labels), -1)
        evidence = scoring.evidence(showing.word(showing.run()[0]), patterns, numbers)
    # The least noise breaks ties, so that a network which knows nothing is at chance.
    places = (evidence + max(block.noise, 1e-9) * rng.standard_normal(options.shape)).argmax(axis=1)
    return {"response": options[np.arange(len(pairs)), places], "correct": places == 0}


def _options(showing: _Showing, block: Choice, rng: np.random.Generator) -> np.ndarray:
    """Return each trial's options, the right one first. An empty one is not on offer."""
    pairs, asked = showing.trials.pairs, showing.trials.asked
    if columns := [name for name in pairs[0] if is_option(name)]:
        return np.array([[p[asked], *(p[name] * (p[name] != p[asked]) for name in columns)] for p in pairs])
    labels = list(dict.fromkeys(pair[asked] for pair in showing.subject.plan.chosen(block)))
    if len(labels) < block.options:
        raise InputError(f'the test "{block.name}" has only {len(labels)} answers to make {block.options} options of.')
    drawn = ([labels[at] for at in rng.choice(len(labels), block.options, replace=False)] for _ in pairs)
    return np.array(
        [list(dict.fromkeys([p[asked], *own]))[: block.options] for p, own in zip(pairs, drawn, strict=True)]
    )
