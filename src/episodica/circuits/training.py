"""Running a stage of learning, for its epochs or until its criterion is met."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from episodica.circuits.block import column_named
from episodica.circuits.stages import Learning, Practice, Pretrain
from episodica.circuits.subject import Scores, Subject, Trials
from episodica.circuits.testing import run_test
from episodica.leabra import Probe

_TRIALS_A_CALL = 1000  # short epochs go to the engine together, since a small network's trial is quicker than Python


def train(subject: Subject, block: Learning) -> Scores:
    """Return the scores of the tests that follow each epoch, if there are any."""
    subject.clock += block.delay
    scores: Scores = []
    if block.test is None:
        apart = isinstance(block, Pretrain) or subject.inside.records(block)
        together = 1 if apart else max(1, _TRIALS_A_CALL // (block.trials or len(subject.plan.chosen(block))))
        for epoch, runs in enumerate(subject.epochs(block, together), start=1):
            _learn(subject, block, runs, epoch)
    else:
        subject.epochs_tested *= block.count_on
        first, streak = subject.epochs_tested, 0
        for runs in subject.epochs(block.replace(epochs=max(0, block.epochs - first))):
            subject.epochs_tested += 1
            errorless = _learn(subject, block, runs, subject.epochs_tested)
            tested = run_test(subject, block.test, subject.epochs_tested)
            scores += tested if block.keep_scores else []
            if block.criterion is not None:
                met = min(errorless, _lowest_share(subject, block, tested)) >= block.criterion
                if (streak := (streak + 1) * met) == block.criterion_epochs:
                    break
        if block.criterion is not None:
            met = streak == block.criterion_epochs
            subject.stopped = block.required and not met
            row = {"epochs": subject.epochs_tested - first, "met": met, "left_out": subject.stopped}
            subject.keep("criteria", pd.DataFrame([row]))
    subject.stages_learned += 1
    return scores


def _learn(subject: Subject, block: Learning, runs: Iterable[Trials], epoch: int) -> float:
    """Run some trials. Return the share that was free of error if the criterion asks for it, and else 1."""
    plan, errors, met = subject.plan, [], set[str]()
    for kind, pairs, given, asked in runs:
        probes = [Probe(layer=plan.answer_layer(block, asked), variable="sse")] if block.criterion_in_training else []
        recording = subject.run(block, kind, pairs, given, probes, epoch=epoch)
        errors += [recording.array(probe.name) for probe in probes]
        subject.clock += len(pairs)
        if asked in plan.shown(block, asked) or (isinstance(block, Practice) and block.feedback):
            met.update(pair["item"] for pair in pairs if "item" in pair)
    if not isinstance(block, Pretrain):
        subject.studied |= met
    return float(np.mean(np.concatenate(errors) == 0)) if errors else 1


def _lowest_share(subject: Subject, block: Learning, tested: Scores) -> float:
    """Return the share of the stage's own rows that was right, in the worst of the criterion's groups."""
    own, groups = {pair["item"] for pair in subject.plan.chosen(block)}, dict[str, list[bool]]()
    column = block.criterion_by and column_named(block.criterion_by, subject.plan.pairs)
    for pair, measured in tested:
        if pair["item"] in own:
            groups.setdefault(pair[column] if column else "", []).append(measured["correct"])
    return min(sum(right) / len(right) for right in groups.values())
