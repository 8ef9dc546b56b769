import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from episodica.errors import InputError
from episodica.tables import write_table
from episodica.typed import judge_typed

LIST = ["Chair", "cat", "car", "elephant", "w12"]


def judge(responses, credit=True, studied=(), words=LIST, **options):
    answers = pd.DataFrame({"subject": "007", "trial": range(len(responses)), "response": responses})
    candidates = pd.Series([words] * len(answers)).explode()
    return judge_typed(answers, candidates, answers["response"].isin(studied), credit=credit, **options)


def test_one_edit_from_one_candidate_is_credited_and_other_near_misses_are_listed():
    responses = ["CH AIR", "chiar", "cax", "chain", "elefant", "w13", "sofa", None, ""]
    judged = judge(responses, studied=["chain"])
    assert judged.word.fillna("").tolist() == ["Chair", "Chair", *[""] * 7]
    assert judged.review[["response", "candidate", "credited", "reason"]].to_numpy().tolist() == [
        ["chiar", "Chair", True, "one edit"],
        ["cax", "cat", False, "as near to another word"],
        ["cax", "car", False, "as near to another word"],
        ["chain", "Chair", False, "itself a studied word"],
        ["elefant", "elephant", False, "two edits"],
    ]
    assert judged.note.startswith("4 responses are near misses")
    listed = judge(responses, credit=False)
    assert listed.word.count() == 1 and len(listed.review) == 5 and not listed.review["credited"].any()


@pytest.mark.parametrize("responses", [[], ["cat"], [None]])
def test_nothing_to_review(responses):
    judged = judge(responses)
    assert judged.review.empty and judged.note == "" and len(judged.word) == len(responses)


def test_the_users_copy_overrules_the_rule(tmp_path):
    responses, copy = ["chiar", "chiar", "cax", "seat", "seat"], tmp_path / "copy.csv"
    review = judge(responses).review
    write_table(review.assign(subject=7, credited=[0, 1, 0, 1]), copy)
    with copy.open("a") as file:
        file.write(",,seat,chair,,1,\n7,4,seat,chair,,0,\n8,1,dgo,dog,,1,\n")
    judged = judge(responses, credit=False, review=copy)
    assert judged.word.fillna("").tolist() == ["", "Chair", "car", "Chair", ""]
    assert "1 of the rows in your review" in judged.note
    write_table(judged.review, copy)
    assert judge(responses, review=copy).word.equals(judged.word)


@pytest.mark.parametrize(
    ("rows", "message"), [("cax,cat,1\ncax,car,1", "row 3: another row"), ("dgo,dog,1", "no row of")]
)
def test_a_review_that_cannot_be_followed_is_refused(tmp_path, rows, message):
    (tmp_path / "copy.csv").write_text(f"response,candidate,credited\n{rows}\n")
    with pytest.raises(InputError, match=message):
        judge(["cax"], review=tmp_path / "copy.csv")


def one_edit_from(word):
    splits = [(word[:at], word[at:]) for at in range(len(word) + 1)]
    changed = {left + letter + right[cut:] for left, right in splits for letter in ["", *"abc"] for cut in (0, 1)}
    return changed | {left + right[1::-1] + right[2:] for left, right in splits}


@settings(max_examples=20, deadline=None, derandomize=True)
@given(*[st.lists(st.text("abc", min_size=1, max_size=4), min_size=1, max_size=6)] * 2)
def test_credit_agrees_with_spelling_out_every_edit(words, responses):
    for response, found in zip(responses, judge(responses, words=words).word.fillna(""), strict=True):
        near = {response} & set(words) or one_edit_from(response) & set(words)
        assert found == (near.pop() if len(near) == 1 else "")
