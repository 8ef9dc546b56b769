"""The network as a participant in a paired-associate experiment: trial tables go in, and come back answered."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from episodica.arrays import IndexArray
from episodica.associates.design import FINAL, PRACTICE, PRETEST
from episodica.associates.items import CELLS, analysable, item_table, testing_effects
from episodica.associates.settings import DataSettings, ItemFilter
from episodica.associates.trials import PERSON, by_person, option_columns, prepare_trials
from episodica.circuits.builtin.associates import CUE_POOLS, PLASTIC, AssociatesNetwork
from episodica.circuits.procedures import FINAL_TEST, RESTUDY, TEST, TEST_WITH_FEEDBACK, ForcedChoice
from episodica.circuits.protocol import Protocol
from episodica.circuits.stages import Study
from episodica.circuits.stimuli import ACTIVE, POOL_SIZE, vocabulary
from episodica.errors import InputError
from episodica.leabra import Fixed
from episodica.leabra.weights import stream
from episodica.runs import Run
from episodica.studies.subjects import memory_for, stack

Key = tuple[int, ...]
"""What tells a simulated person from all others of the same seed."""
RATING_RANGE = (1, 5)
MAX_WORDS = 2000  # beyond this, 49 units hold hardly any more patterns that are distinct enough
_PRETRAINING_TRIALS = 300


def trial_orders(trials: pd.DataFrame) -> list[pd.DataFrame]:
    """Return each person's trials without their answers, with the phases numbered as `fit` reads them by default."""
    orders = []
    for (experiment, participant), rows in by_person(trials):
        final = rows["stage"] == "final"
        first_final = final & rows["phase"].isin(rows.loc[final, "phase"].head(1))
        phase = np.select([rows["stage"] == "pretest", ~final, first_final], [PRETEST, PRACTICE, FINAL[0]], FINAL[1])
        order = rows[["cue", "target", *option_columns(rows), "condition", "feedback"]].reset_index(drop=True)
        order.insert(0, "trial", np.arange(len(phase)) - np.searchsorted(phase, phase) + 1)
        order.insert(0, "phase", phase)
        order.insert(0, "experiment", experiment)
        orders.append(order.astype({"feedback": "Int64"}).assign(order_of=participant))
    return orders


def _numbered(order: pd.DataFrame) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Return a person's trials as the arrays that the network takes, and the words that the numbers stand for."""
    offered = order[["target", *option_columns(order)]].to_numpy(object)
    numbers, words = pd.factorize(offered.ravel())
    if len(words) > MAX_WORDS or order["cue"].nunique() > MAX_WORDS:
        raise InputError(
            f"a person would meet {order['cue'].nunique():,} cues and {len(words):,} targets and foils, but the "
            f"network's limit is {MAX_WORDS:,} of each. Use fewer items or options."
        )
    numbers = numbers.reshape(offered.shape)
    steps = np.select(
        [order["phase"] > PRACTICE, order["condition"] == "study", order["feedback"].to_numpy(int, na_value=0) == 1],
        [FINAL_TEST, RESTUDY, TEST_WITH_FEEDBACK],
        TEST,
    )
    cues = pd.factorize(order["cue"])[0]
    return {"steps": steps, "cues": cues, "targets": numbers[:, 0], "options": numbers[:, 1:]}, words


def take_task(
    network: AssociatesNetwork,
    seed: np.random.SeedSequence,
    steps: np.ndarray,
    cues: IndexArray,
    targets: IndexArray,
    options: IndexArray,
) -> np.ndarray:
    """Build a person, show them each pair once, run the trials in order, and return the rows of choices and ratings.

    Each trial has a step of `ForcedChoice`, a cue and a right word, both numbered from 0, and options padded with -1.
    """
    circuit, rng = network.circuit_spec(), stream(seed, "patterns")
    drawn = {"word": vocabulary(max(options.max(), targets.max()) + 1, rng)}
    drawn["cue"] = vocabulary(cues.max() + 1, rng, len(CUE_POOLS))
    patterns = {part: {str(number): one for number, one in enumerate(drawn[part])} for part in drawn}
    columns = ["step", "cue", "word", *(f"option_{number + 1}" for number in range(options.shape[1]))]
    cells = np.column_stack(
        [steps, cues.astype(str), targets.astype(str), np.where(options < 0, "", options.astype(str))]
    )
    table = [dict(zip(columns, row, strict=True)) for row in cells.tolist()]
    first_shown = stream(seed, "exposure").permutation(np.unique(cues, return_index=True)[1])
    table += [table[row] | {"step": "exposure"} for row in first_shown]

    rules, strength = {name: circuit.network.projection(name).rule for name in PLASTIC}, network.exposure_strength
    rates = {
        f"{name}.rule.learning_rate": strength * rule.learning_rate
        for name, rule in rules.items()
        if strength != 1 and not isinstance(rule, Fixed)
    }
    choosing = ForcedChoice(noise=network.choice_noise, criteria=network.rating_criteria)
    stages = [
        Study(where={"step": ("exposure",)}, changes=rates),
        choosing.replace(where={"step": np.unique(steps).tolist()}, attention=network.feedback_attention),
    ]
    protocol = Protocol(circuit, stages, table, patterns=patterns, measures=("choice", "rating"))
    # The loop through CA1 learns to pass on any word, and meets none of the task's.
    ranks = stream(seed, "pretraining").random((_PRETRAINING_TRIALS, len(CUE_POOLS) + 1, POOL_SIZE)).argsort()
    others = (ranks < ACTIVE).astype(np.float32)
    answers = protocol.run(protocol.subject(seed, {"cue": others[:, :-1], "word": others[:, -1:]}))
    return np.array([answers["choice"].astype(int), answers["rating"]])


def _answer(network: AssociatesNetwork, seed: int, key: Key, trials: dict[str, np.ndarray]) -> np.ndarray:
    return take_task(network, np.random.SeedSequence(seed, spawn_key=key), **trials)


def simulate_people(
    run: Run, seed: int, people: Mapping[str, tuple[AssociatesNetwork, Key, pd.DataFrame]], label: str = ""
) -> pd.DataFrame:
    """Return the trial table of some people, each given by name with their network, key and order of trials."""
    numbered = {name: _numbered(order) for name, (_, _, order) in people.items()}
    tasks = {(label, name): (network, seed, key, numbered[name][0]) for name, (network, key, _) in people.items()}
    memory = memory_for(next(iter(people.values()))[0].circuit_spec().network)
    done = run.map(_answer, tasks, memory=memory, label=label)
    names = [name for _, name in done]
    trials = stack(people[name][2] for name in names)
    choice = np.concatenate([numbered[name][1][answers[0]] for (_, name), answers in done.items()])
    trials.insert(0, "experiment", trials.pop("experiment"))
    trials.insert(1, "participant", np.repeat(names, [answers.shape[1] for answers in done.values()]))
    return trials.assign(
        choice=pd.Series(choice, dtype="str"),
        correct=(choice == trials["target"].to_numpy(object)).astype(int),
        rating=np.concatenate([answers[1] for answers in done.values()]),
    )


def simulated_items(trials: pd.DataFrame) -> pd.DataFrame:
    """Score simulated trials as people's are scored."""
    return item_table(prepare_trials(trials, DataSettings(rating_range=RATING_RANGE)))


def person_means(items: pd.DataFrame, item_filter: ItemFilter) -> pd.DataFrame:
    """Return each person's accuracies, and NaN where they have no such item.

    `pretest` and `final` are over all items. The filter applies to `practice`, to the final accuracy of each cell,
    and to `effect`, which is test minus study.
    """
    kept = items[analysable(items, item_filter)]
    means = items.groupby(PERSON).agg(pretest=("pretest_correct", "mean"), final=("score", "mean"))
    cells = kept.groupby([*PERSON, "cell"])["score"].mean().unstack().reindex(index=means.index, columns=list(CELLS))
    return means.join(cells).assign(
        practice=kept[kept["condition"] == "test"].groupby(PERSON)["practice_correct"].mean(),
        effect=testing_effects(kept, ["score"])["score"],
    )
