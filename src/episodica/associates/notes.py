"""What to tell the user about a design."""

import pandas as pd

from episodica.associates.schema import is_test, option_columns, typed


def design_notes(trials: pd.DataFrame) -> list[str]:
    """Return a sentence on each way in which one experiment's design goes beyond the paper's, and how it is handled."""
    options = option_columns(trials)
    first = trials[trials["participant"] == trials["participant"].iloc[0]]
    offers = first[is_test(first)].set_index("cue")[options].stack(future_stack=True)
    offers = offers.dropna().droplevel(1).reset_index(name="word")
    pretest, practice = (trials[trials["stage"] == stage] for stage in ("pretest", "practice"))
    tests = practice[practice["condition"] == "test"]
    choosing, rated = not typed(trials).any(), trials["rating"].notna().any()
    found = {
        "Items are practised more than once. The models update the weights trial by trial, and the statistics describe "
        "an item by its first practice test.": practice.duplicated(["participant", "cue"]).any(),
        "Some options serve several cues. Each cue has its own weight to each option, so the models take this in; they "
        "do not capture ruling out an option that belongs to another cue.": (
            offers.groupby("word")["cue"].nunique() > 1
        ).any(),
        "A cue's options change between trials. Each trial is modelled with the options that it offered.": (
            offers.groupby(["cue", "word"]).size().groupby("cue").nunique() > 1
        ).any(),
        "Only some practice tests had feedback. The models learn nothing from the others, and are not fitted to people "
        "who had none. To analyse groups apart, give each its own experiment label.": tests["feedback"].nunique() > 1,
        "Nothing says whether the right answer was shown after practice tests. For the learning models, add a column "
        "feedback, or pass --feedback or --no-feedback.": tests["feedback"].isna().any(),
        "There are no practice rows, so each item's condition is taken from its label.": practice.empty
        and trials["condition"].notna().any(),
        "No answer to a practice test was recorded, so those tests count as neither right nor wrong.": (
            len(tests) and tests["correct"].isna().all() and trials.loc[trials["stage"] == "final", "correct"].count()
        ),
        "The pre-test has no ratings, so its choices add nothing to the initial weights.": (
            rated and len(pretest) and pretest["rating"].isna().all()
        ),
        "There is no pre-test, so no item is filtered out and initial weights come from practice choices alone.": (
            choosing and pretest.empty
        ),
    }
    return [note for note, applies in found.items() if applies]
