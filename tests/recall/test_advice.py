"""The settings that are suggested for a file that does not settle its layout."""

import pandas as pd

from episodica.recall.advice import advice


def test_people_who_share_their_words_are_not_taken_for_study_and_recall():
    table = pd.DataFrame(
        {"participant": ["ann"] * 3 + ["bob"] * 3, "shown": ["cat", "dog", "owl", "owl", "cat", "dog"]}
    )
    said = advice(table)
    assert "participant: ann, bob" in said
    assert "trial_type=participant" not in said
