"""Running a `ForcedChoice` stage: choices, ratings and practice, trial by trial."""

from itertools import groupby

import numpy as np

from episodica.arrays import IndexArray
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
    cues = np.unique(["\t".join(trial[part] for part in shown) for trial in trials], return_inverse=True)[1]
    # Drawn before any trial, so that networks which learn differently meet the same luck.
    noise = block.noise * stream(subject.seed, "choices").standard_normal(options.shape)
    attended = stream(subject.seed, "attention").random(len(trials)) < block.attention
    chosen, ratings = np.array([t["word"] for t in trials], object), np.full(len(trials), len(block.criteria) + 1)

    def answer(rows: IndexArray) -> None:
        # Recall leaves no trace, so without noise a cue that comes again brings the same activity.
        _, first, again = np.unique(rows if network.spec.noisy else cues[rows], return_index=True, return_inverse=True)
        recording = network.run(kinds[block.trial], rows_of(given[block.trial], rows[first]), [output])
        recalled = lexicon.in_word_pools([trials[row] for row in rows], recording.array(output.name)[again])
        places, ratings[rows] = decide(evidence(recalled, words, options[rows]) + noise[rows], block.criteria)
        chosen[rows] = labels[options[rows, places]]

    def practise(row: int) -> None:
        answer(np.array([row]))
        network.run(kinds["own-answer"], subject.given("own-answer", [trials[row] | {"word": chosen[row]}], shown))
        if trials[row]["step"] == TEST_WITH_FEEDBACK and attended[row]:
            network.run(kinds["practice-with-feedback"], rows_of(given["practice-with-feedback"], [row]))

    with network.configured(block.changes):
        for step, alike in groupby(range(len(trials)), lambda row: trials[row]["step"]):
            if step == RESTUDY:
                network.run(kinds["study"], rows_of(given["study"], list(alike)))
            elif step == FINAL_TEST:
                answer(np.array(list(alike)))
            else:
                for row in alike:
                    practise(row)
    return [(trial, {"choice": chosen[row], "rating": ratings[row]}) for row, trial in enumerate(trials)]
