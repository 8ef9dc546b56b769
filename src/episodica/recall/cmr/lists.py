"""One person's free recall as the arrays that compiled CMR reads."""

from typing import NamedTuple

from episodica.arrays import FloatArray, IndexArray


class Lists(NamedTuple):
    """A word is a presentation's place in its list, from 0. Short lists are padded."""

    length: IndexArray
    """Each list's presentations."""
    n_words: IndexArray
    """Its different words."""
    n_recalled: IndexArray
    recalls: IndexArray
    """Shape (list, output): the correct recalls, in order."""
    turn: IndexArray
    """Shape (list, word): the output at which it was recalled, the padded length if never, -1 if it is not credited."""
    signals: FloatArray
    """Shape (list, word or output, parameter): the value of the column that the parameter follows."""
    kind: IndexArray
    """Lists of one kind are studied alike, so that is computed once."""
    course: IndexArray
    """Lists with the same course differ at most in their words' features, so the item layer studies them alike."""
    cosines: FloatArray
    """Shape (kind, layer, word, word): between the words' patterns."""
    credited: IndexArray
    """Shape (kind, word): the presentation that stands for the word, which is another only if it was studied twice."""
    chain: IndexArray
    """Shape (kind, row of `Layers`): from a word's pattern to the context of each of its presentations, and then -1."""
    places: IndexArray
    """Shape (model's parameter, 2): where it goes in the `values` of `context.py`."""
