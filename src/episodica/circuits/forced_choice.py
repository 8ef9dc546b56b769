"""Running a `ForcedChoice` stage: choices, ratings and practice, trial by trial."""

from itertools import groupby

import numpy as np

from episodica.circuits.procedures import FINAL_TEST, RESTUDY, TEST_WITH_FEEDBACK, ForcedChoice
from episodica.circuits.scoring import decide, evidence
from episodica.circuits.subject import Scores, Subject, rows_of
from episodica.leabra import Probe
from episodica.leabra.weights import stream


def choose(subject: Subject, block: ForcedChoice) -> Scores:
    """Return each trial's `choice` and `rating`. A study trial gets its own word and the top rating."""
    plan, network, lexicon = subject.plan, subject.network, subject.lexicon
    trials, shown, output = plan.chosen(block), plan.shown(block), Probe(layer=plan.circuit.answer[0])
    kinds = {name: plan.kind(block, name) for name in (block.trial, *block.other_kinds)}
    given = {name: subject.given(name, trials, [*shown, "word"] if name == "study" else shown) for name in kinds}
    columns, numbers = [name for name in trials[0] if name.startswith("option_")], dict[str, int]()
    options = np.array(
        [[numbers.setdefault(trial[name], len(numbers)) if trial[name] else -1 for name in columns] for trial in trials]
    )
    labels = np.array([*numbers], object)
    words = lexicon.codes("word", [*numbers]).reshape(len(numbers), -1)
    noisy = plan.during(block).network.noisy
    cues = [row if noisy else tuple(trial[part] for part in shown) for row, trial in enumerate(trials)]
    # Drawn before any trial, so that networks which learn differently meet the same luck.
    noise = block.noise * stream(subject.seed, "choices").standard_normal(options.shape)
    attended = stream(subject.seed, "attention").random(len(trials)) < block.attention
    chosen, ratings = np.array([t["word"] for t in trials], object), np.full(len(trials), len(block.criteria) + 1)

    def answer(rows: list[int]) -> None:
        # Recall leaves no trace, so without noise a cue that comes again brings the same activity.
        distinct = {cues[row]: row for row in rows}
        recording = network.run(kinds[block.trial], rows_of(given[block.trial], [*distinct.values()]), [output])
        activity = dict(zip(distinct, recording.array(output.name), strict=True))
        recalled = lexicon.in_word_pools([trials[row] for row in rows], np.array([activity[cues[row]] for row in rows]))
        places, ratings[rows] = decide(evidence(recalled, words, options[rows]) + noise[rows], block.criteria)
        chosen[rows] = labels[options[rows, places]]

    def practise(row: int) -> None:
        answer([row])
        own = rows_of(given["own-answer"], [row])
        if chosen[row] != trials[row]["word"]:
            said = subject.with_word([trials[row] | {"word": chosen[row]}], shown)
            own |= dict.fromkeys(plan.circuit.targets["own-answer"], said)
        network.run(kinds["own-answer"], own)
        if trials[row]["step"] == TEST_WITH_FEEDBACK and attended[row]:
            network.run(kinds["practice-with-feedback"], rows_of(given["practice-with-feedback"], [row]))

    with network.configured(block.changes):
        for step, alike in groupby(range(len(trials)), lambda row: trials[row]["step"]):
            if step == RESTUDY:
                network.run(kinds["study"], rows_of(given["study"], list(alike)))
            elif step == FINAL_TEST:
                answer(list(alike))
            else:
                for row in alike:
                    practise(row)
    return [(trial, {"choice": chosen[row], "rating": ratings[row]}) for row, trial in enumerate(trials)]
