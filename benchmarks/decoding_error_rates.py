"""How often the tests of a target reject, with and without a planted effect. docs/targets.md has the results.

Run as `python benchmarks/decoding_error_rates.py PEOPLE [EPOCHS_FILE]`. With a file, its signal is the background.
"""

import sys

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from episodica.decoding.analysis import Activity, decode_subject
from episodica.decoding.data import Retrieval, Trials
from episodica.decoding.group import target_group_tests
from episodica.decoding.settings import AnalysisSettings, GroupSettings, ModelSettings
from episodica.decoding.speech import Speech
from episodica.decoding.targets import analyse_trials
from episodica.decoding.trials import Words, standardise
from episodica.ieeg.artefacts import find_artefacts
from episodica.recall.scoring import score
from episodica.recall.synthetic import Rememberer, simulate_session

SETTINGS = AnalysisSettings(permutations=99)
PRESET = ModelSettings(penalties=3, inner_folds=2, permutations=19, draws=1, sites_per_draw=2, site_counts=())
GROUP = 10
TIMES_MS, SAMPLES = np.arange(5) * 100.0, 80
WHEN = np.repeat([0, 0, 1, 1, 0], SAMPLES // len(TIMES_MS))  # effects are at 200 and 300 ms


def behaviour(rng, lists):
    """Return synthetic words and recalls with strong primacy and clustering, so that each confound is large."""
    scored = score(simulate_session(Rememberer(5, 4, 3, 1.5, 0), lists, rng).assign(subject="a", session="1"))
    words, recalls = scored.words.reset_index(drop=True), scored.recalls.reset_index(drop=True)
    words["recalled"] = words.index.isin(recalls["word_row"]).astype(int)
    words["time_s"] = 90.0 * words["list"] + 2.5 * words["position"]
    return words, recalls.assign(time_s=90.0 * recalls["list"] + 50 + recalls["response_time"])


def noise(rng, n_epochs, channels=16):
    """Return correlated noise, in which some epochs have a spike and some rail."""
    mixing = np.eye(channels) + rng.normal(size=(channels, channels)) / channels**0.5
    voltage = mixing @ lfilter([1], [1, -0.8], rng.normal(size=(n_epochs, channels, SAMPLES)))
    voltage /= voltage.std()
    for epoch, channel in rng.integers([n_epochs, channels], size=(n_epochs // 15, 2)):
        if epoch % 2:
            voltage[epoch, channel, rng.integers(SAMPLES)] += 60
        else:
            voltage[epoch, channel, 20:50] = 40
    return voltage


def person(rng, said, background=noise, *, category=0.0, position=0.0, memory=0.0, item=0.0, reinstated=0.0):
    """Return study and retrieval trials. Both drift, and each recall has an echo of the word said before it."""
    words, recalls = said
    voltage = background(rng, len(words) + len(recalls))
    channels, spoken = voltage.shape[1], recalls["word_row"].to_numpy()
    late, later_recalled, slope = rng.normal(size=(3, channels))
    code = category * rng.normal(size=(25, channels))[pd.factorize(words["category"])[0]]
    code += position * np.outer(1 - 2 * np.exp(-(words["position"] - 1) / 4), late)
    code += item * rng.normal(size=code.shape)
    echo = pd.DataFrame(code[spoken]).groupby(recalls["list"]).shift(fill_value=0).to_numpy()
    at_study = code + memory * np.outer(words["recalled"], later_recalled)
    at_recall = reinstated * code[spoken] + echo + position * np.outer(np.sqrt(recalls["position"]) - 1.5, late)
    voltage += np.vstack([at_study, at_recall])[..., None] * WHEN

    seconds = np.concatenate([words["time_s"], recalls["time_s"]]).astype(int)
    walk = lfilter([0.14], [1, -0.99], rng.normal(size=(channels, seconds.max() + 1)))  # lasts about a list
    voltage += 0.5 * (walk.T[seconds] + np.outer(seconds / seconds.max(), slope))[..., None]

    found, table = find_artefacts(voltage), pd.concat([words, recalls], keys=["study", "recall"])
    clean, table = found.clean(voltage), table[found.epochs == ""]
    binned = clean.reshape(*clean.shape[:2], len(TIMES_MS), -1).mean(axis=3).swapaxes(1, 2)
    n_words = len(table.loc["study"])
    study = Trials(binned[:n_words], words.loc[table.loc["study"].index], TIMES_MS)
    return study, Retrieval(Trials(binned[n_words:], recalls.loc[table.loc["recall"].index], TIMES_MS), recalls)


def at_study(trials, target, seed):
    """Return each test's least p, and the tables."""
    tables = analyse_trials(trials[0], target, SETTINGS, seed=seed)
    overall, course = (tables[name]["p_permutation"].min() for name in ("encoding", "timecourse"))
    return {f"{target}, whole window": overall, f"{target}, any time": course}, tables


def at_recall(trials, target, seed):
    tables = analyse_trials(trials[0], target, SETTINGS, retrieval=trials[1], seed=seed)
    tables |= {name: tables[name].query("phase != 'study'") for name in ("timecourse", "generalisation")}
    course, alike = (tables[name]["p_permutation"].min() for name in ("timecourse", "similarity"))
    return {f"{target}, before recall": course, "similarity": alike}, tables | {"encoding": tables["encoding"][:0]}


def preset(trials, seed):
    """Return the p values before recall of the analysis of Kragel et al., under folds over lists."""
    (study, retrieval), recalls = trials, trials[1].trials.table
    rows = study.table.index.get_indexer(recalls["word_row"])
    speech = Speech.from_tables(study.table, retrieval.spoken, recalls.index[rows >= 0])
    both = study.activity[:, 2:4].mean(axis=1), retrieval.trials.activity[rows >= 0]
    activity = Activity(
        *(standardise(own[..., : own.shape[-2] // 2 * 2, 0].reshape(*own.shape[:-2], 2, -1)) for own in both)
    )
    words = Words.from_table(study.table)
    tables = decode_subject({"all": activity}, words, rows[rows >= 0], TIMES_MS, PRESET, speech=speech, seed=seed)
    p = tables["reinstatement"].query("folds == 'list'").groupby("model")["p_permutation"].min()
    return {f"preset's {model}, before recall": value for model, value in p.items()}


def p_values(seed, background, planted):
    rng = np.random.default_rng([seed, planted])
    said = behaviour(rng, 20)
    confounded = person(rng, said, background, position=0.5, category=0.2 * planted, memory=0.3 * planted)
    drifting = person(rng, said, background, position=0.3 * planted)
    encoded = person(rng, said, background, position=0.5, category=0.5, item=0.5, reinstated=planted)
    analyses = {
        "category at study": at_study(confounded, "category", seed),
        "recalled at study": at_study(confounded, "recalled", seed),
        "position at study": at_study(drifting, "position", seed),
        "category at recall": at_recall(encoded, "category", seed),
        "position at recall": at_recall(encoded, "position", seed),
    }
    found = {name: p for own, _ in analyses.values() for name, p in own.items()}
    return found | preset(encoded, seed), {name: tables for name, (_, tables) in analyses.items()}


def across_people(people, rng):
    """Return each test's least p, one-sided, in a group drawn from these people's tables."""
    chosen, found = rng.choice(len(people), GROUP, replace=False), {}
    for analysis in people[0]:
        tables = {
            name: pd.concat({str(who): people[who][analysis][name] for who in chosen}, names=["subject"]).reset_index(0)
            for name in ("encoding", "timecourse", "generalisation", "similarity")
        }
        tests = target_group_tests(tables, GroupSettings(tfce_permutations=500, tfce_tail="greater"))
        both = pd.concat([tests["group"], tests["generalisation_group"].assign(test="generalisation")])
        least = both.groupby(["test", "phase"])["p"].min()
        found |= {f"{GROUP} people: {analysis}, {test}, {phase}": p for (test, phase), p in least.items()}
    return found


def rejected(count, background, planted):
    alone, tables = zip(*(p_values(seed, background, planted) for seed in range(2000, 2000 + count)), strict=True)
    groups = [across_people(tables, np.random.default_rng(seed)) for seed in range(count // 2 * (count >= GROUP))]
    return pd.concat([pd.DataFrame(own).le(0.05).mean() for own in (alone, groups)])


def recorded(path):
    """Return a background of real epochs, from a random place on."""
    import mne

    real = mne.read_epochs(path, verbose="error").get_data()[..., :SAMPLES]
    return lambda rng, n_epochs: np.roll(real, rng.integers(len(real)), axis=0)[:n_epochs] / real.std()


if __name__ == "__main__":
    people, signal = int(sys.argv[1]), recorded(sys.argv[2]) if sys.argv[2:] else noise
    rates = {"null": rejected(people, signal, False), "planted": rejected(max(people // 8, 1), signal, True)}
    print(pd.DataFrame(rates).round(3).to_string())
