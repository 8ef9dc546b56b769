import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from episodica.circuits import scoring, stimuli
from episodica.circuits.builtin.hippocampus import Shapes
from episodica.circuits.conditions import conditions
from episodica.circuits.contract import Coding
from episodica.circuits.lexicon import Lexicon
from episodica.circuits.pairs import read_pairs
from episodica.circuits.protocol import Protocol
from episodica.circuits.stages import Fork, Practice, Pretrain, Recall, Sleep, Study
from episodica.circuits.teach import Circuit
from episodica.circuits.training import train
from episodica.errors import InputError
from episodica.studies.teach.design import TeachDesign

TINY, SEED = Shapes((6, 6), (20, 20), (12, 12)), np.random.SeedSequence(5)
PAIRS = TeachDesign(scenes=2).pairs()


def on_teach(stages, circuit=Circuit(), **coding):
    return Protocol(circuit.circuit_spec(TINY), stages, PAIRS, changes=circuit.changes, coding=Coding(**coding))


def scores_of(stages, circuit=Circuit()):
    protocol = on_teach(stages, circuit)
    return protocol.run(protocol.subject(SEED))


@given(st.floats(0, 1), st.integers(0, 99))
def test_contexts_overlap_as_asked(overlap, seed):
    lexicon = Lexicon(on_teach([], context_overlap=overlap).plan, np.random.SeedSequence(seed))
    first, second = lexicon.patterns(PAIRS[:2], ["context"])["Input"].reshape(2, 6, 49)
    assert first.sum(axis=1).tolist() == second.sum(axis=1).tolist() == [0, 0, 0, 0, 7, 6]
    assert abs((first * second).sum() - 13 * overlap) <= 0.5


@pytest.mark.parametrize(("relatedness", "shared"), [(0, 0), (0.5, 5), (1, 10)])
def test_relatedness_is_graded(relatedness, shared):
    lexicon = Lexicon(on_teach([], item_units=10).plan, SEED)
    meanings, words = lexicon.meanings(PAIRS, 0, relatedness, filler=False), lexicon.patterns(PAIRS, ["word"])["Input"]
    assert (meanings[0] @ words[0], meanings[0] @ words[1], meanings[0].sum()) == (10, shared, 10 + shared)


def test_dprime_is_log_linear_in_the_words_own_pool():
    lexicon = Lexicon(on_teach([], item_units=10).plan, SEED)
    word = lexicon.patterns(PAIRS[:1], ["word"])["Input"][0]
    activity = np.ones(294)
    activity[98:147] = 0.1
    activity[np.flatnonzero(word)[:7]] = 0.5
    activity[98 + np.flatnonzero(word[98:147] == 0)[:2]] = 0.9
    scores = scoring.detection(*(lexicon.in_word_pools(PAIRS[:1], each[None]) for each in (word, activity)))
    expected = {"hit_rate": 0.7, "false_alarm_rate": 2 / 39, "dprime": norm.ppf(7.5 / 11) - norm.ppf(2.5 / 40)}
    assert {name: values[0] for name, values in scores.items()} == pytest.approx(expected)


def test_shared_work_equals_running_each_condition_alone():
    design = TeachDesign(scenes=2, pretraining_epochs=2, study_epochs=2, practice_epochs=2, extra_sleep_epochs=1)
    design = design.replace(models=("teach", "sleep-add-rp"), relatednesses=("related",))
    together = scores_of(design.stages())
    assert together["dprime"].nunique() > 5
    for way in on_teach(design.stages()).conditions:
        alone = scores_of(way.blocks)
        own = together[(together[list(way.levels)] == pd.Series(way.levels)).all(axis=1)]
        assert own["dprime"].tolist() == alone["dprime"].tolist()


def test_the_sleep_models_replay_what_they_should():
    design = TeachDesign(models=("teach", "sleep-all", "sleep-pri-weak", "sleep-add-rp"), extra_sleep_epochs=7)
    replays = {
        (way.levels["model"], way.levels["branch"]): tuple(
            sum(b.epochs for b in way.blocks if isinstance(b, Sleep) and pair in b.choose(PAIRS)) for pair in PAIRS[:2]
        )
        for way in conditions(design.stages())
    }
    assert [replays[model, "practised"] for model in design.models] == [(8, 1), (8, 8), (1, 8), (0, 0)]
    assert [replays[model, "control"] for model in design.models] == [(1, 1), (8, 8), (8, 8), (0, 0)]
    assert all(replays[model, "matched_control"] == replays[model, "practised"] for model in design.models)


def test_lesions_freezes_and_changes_last_for_their_stage():
    subject = on_teach([]).subject(SEED)
    network, names = subject.network, ("ECinToDG", "CA3ToCA1", "ECinToCA3", "CA1ToECout")

    def changed_by(stage):
        before = [network.weight_matrix(name, linear=True) for name in names]
        train(subject, stage)
        after = [network.weight_matrix(name, linear=True) for name in names]
        return [bool(np.nanmax(np.abs(a - b)) > 1e-5) for a, b in zip(before, after, strict=True)]

    stage = Study(off=["DG"], frozen=["CA1"], changes={"ECinToCA3.rule.learning_rate": 0})
    assert changed_by(stage) == [False, False, False, True]
    assert changed_by(Study()) == [True] * 4
    assert changed_by(Practice()) == [False] * 4
    assert changed_by(Practice(feedback=True)) == [True, True, True, False]


def test_a_stages_scale_wins_and_multiplies_the_circuits_own_schedule():
    protocol = on_teach([], Circuit(changes={"DGToCA3.relative_scale": 0}))
    assert protocol.plan.kind(Sleep()).relative_scale["DGToCA3"] == (0, 0, 0, 0)
    assert protocol.plan.kind(Sleep(changes={"DGToCA3.relative_scale": 2})).relative_scale["DGToCA3"] == (0, 2, 2, 2)


@pytest.mark.parametrize("stage", [Practice(off=["ECout"], epochs=3), Sleep(changes={"ECout.off": True}, epochs=3)])
def test_a_lesioned_ecout_does_not_teach_the_cortex_its_last_pair(stage):
    subject = on_teach([]).subject(SEED)
    train(subject, Study())
    twin = subject.fork()
    network, other = subject.network, twin.network
    other.set_state("ECout", "act", 0.95 - network.state("ECout"))
    for each in (subject, twin):
        train(each, stage)
    assert np.array_equal(*(each.weight_matrix("CortexToOutput") for each in (network, other)), equal_nan=True)


def test_noisy_tests_differ_but_not_with_order_or_other_branches():
    noisy = {f"{layer}.noise": {"on": "ge", "spread": 0.1} for layer in ("CA1", "Output")}
    first, second = (Recall(name=name, changes=noisy) for name in ("first", "second"))

    def scores(*stages):
        table = scores_of([Study(epochs=2), *stages])
        return table.sort_values("item").groupby("test")["dprime"].agg(list).to_dict()

    both = scores(Fork(branches={"a": [first], "b": [second]}))
    assert both["first"] != both["second"] == scores(second.replace(order="shuffled"))["second"]


TARGETS, OTHERS = Study(where={"role": "target"}), Study(where={"role": "nontarget"})


@pytest.mark.parametrize(
    ("stages", "replayed"),
    [
        ([TARGETS, Sleep()], ["ab_0 ab_1"]),
        ([TARGETS, Sleep(where={"cue": "S0"})], ["ab_0"]),
        ([TARGETS, Sleep(unstudied=True)], ["ab_0 ac_0 ab_1 ac_1"]),
        ([Fork(branches={"a": [TARGETS], "b": [OTHERS], "c": []}), Sleep()], ["ab_0 ab_1", "ac_0 ac_1", ""]),
        ([Fork(branches={"a": [TARGETS], "b": [OTHERS]}), Sleep(where=OTHERS.where)], ["", "ac_0 ac_1"]),
        ([Pretrain(), Practice(), Study(epochs=0), Study(show=["word"]), Recall(), Sleep(), Study()], [""]),
        ([Practice(feedback=True, where={"cue": "S1"}), Sleep()], ["ab_1 ac_1"]),
    ],
)
def test_sleep_replays_what_its_branch_has_studied(stages, replayed):
    sleeps = ([b for b in way.blocks if isinstance(b, Sleep)] for way in on_teach(stages).conditions)
    assert [" ".join(pair["item"] for b in blocks for pair in b.choose(PAIRS)) for blocks in sleeps] == replayed


def test_a_stages_context_is_the_tables_whatever_its_case():
    subject = on_teach([Study(context=" First")]).subject(SEED)
    spelt, exact = (next(subject.trials(Study(context=name)))[2]["Input"] for name in (" First", "first"))
    assert np.array_equal(spelt, exact)


SWITCHES = [
    {"hippocampus": "theremin"},
    {"cortex_inputs": "words"},
    {"cortex_learns_in_study": True},
    {"semantic_to_output": True},
    {"letter_to_hippocampus": True},
    {"pretrain_letters": True},
    {"context_inhibits_semantics": True},
    {"sleep_mossy": 1},
    {"postpone_practice_updates": True},
]


@pytest.mark.parametrize("switch", SWITCHES, ids=lambda switch: next(iter(switch)))
def test_each_switch_changes_the_result(switch):
    stages = [Pretrain(epochs=3), Study(epochs=2), Practice(), Recall(name="wake"), Sleep(epochs=2), Recall()]
    usual, other = (scores_of(stages, Circuit(**s)) for s in ({}, switch))
    assert usual["dprime"].tolist() != other["dprime"].tolist()


@pytest.mark.parametrize(
    ("stages", "message"),
    [
        ([Study(where={"rol": "target"})], 'Did you mean "role"'),
        ([Study(where={"role": "targt"})], 'Did you mean "target"'),
        ([Sleep(off=["CA2"])], 'in a sleep stage: .*"CA2"'),
        ([Sleep(frozen=["CA3ToCA"])], 'Did you mean "CA3ToCA'),
        ([Recall(), Recall()], "two tests"),
        ([Recall(off=["Output"])], "cannot be off"),
        ([Recall(changes={"Output.off": True})], "cannot be off"),
        ([TARGETS, Sleep(where=OTHERS.where)], "unstudied = true"),
        ([Fork(branches={"a": []}), Fork(branches={"b": []})], "two forks"),
        ([Fork(factor="role", branches={"a": []})], 'two columns "role"'),
        ([Fork(factor=f"f{i}", branches={"a": [], "b": []}) for i in range(30)], "limit of 1,000"),
        ([Study(context=f"c{i}") for i in range(6)], "8 contexts"),
    ],
)
def test_a_wrong_design_is_refused_before_it_runs(stages, message):
    with pytest.raises(InputError, match=message):
        on_teach(stages)


def test_a_table_of_pairs_gets_its_defaults():
    pairs = read_pairs(pd.DataFrame({"Cue": ["a", " A", "007"], "Word ": ["null", "x", "NA"]}))
    assert [(pair["item"], pair["pool"]) for pair in pairs] == [("a-null", "1"), ("a-x", "2"), ("007-NA", "1")]


def test_word_lists_keep_their_constraints():
    rng = np.random.default_rng(0)
    words = stimuli.vocabulary(100, rng)[:, 0]
    assert set(words.sum(axis=1)) == {10}
    assert np.triu(words @ words.T, 1).max() == 5
    contexts = stimuli.list_contexts(words[0], 100, 4, rng)
    assert set((contexts @ words[0]).ravel()) == {7}
    assert set(contexts.sum(axis=2).ravel()) == {10}
