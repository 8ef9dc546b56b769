import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from pandas.testing import assert_frame_equal

from episodica.runs import codec
from episodica.runs.fingerprints import fingerprint

scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.binary()
values = st.recursive(scalars, lambda v: st.lists(v) | st.tuples(v, v) | st.dictionaries(st.text() | st.integers(), v))


def round_trip(value):
    stored = codec.encode("key", value)
    assert codec.is_intact("key", stored) and not codec.is_intact("other", stored)
    return codec.decode(stored)


@given(values)
def test_plain_values_come_back(value):
    assert repr(round_trip(value)) == repr(value)


@given(
    arrays.arrays(arrays.scalar_dtypes() | arrays.unicode_string_dtypes(), arrays.array_shapes(min_dims=0, min_side=0))
)
def test_arrays_come_back(array):
    back = round_trip(array.T)
    assert (back.dtype, back.shape, back.tobytes()) == (array.dtype, array.T.shape, array.T.tobytes())


TABLE = pd.DataFrame(
    {
        "text": ["a", None, "NA"],
        "single": np.float32([0.1, np.nan, np.inf]),
        "count": pd.array([1, None, 2**60 + 1], dtype="Int64"),
        "flag": pd.array([True, None, False], dtype="boolean"),
        "level": pd.Categorical(["b", "a", None], categories=["b", "a"], ordered=True),
        "mixed": [1, "a", None],
        7: [1, 2, 3],
    }
)


@pytest.mark.parametrize(
    "table", [TABLE, TABLE[:0], TABLE[::-1], TABLE.set_index("text"), TABLE.set_index(["text", 7])]
)
def test_tables_come_back(table):
    assert_frame_equal(round_trip(table), table, check_exact=True, check_column_type=False)


def test_an_object_is_refused_rather_than_pickled():
    with pytest.raises(TypeError, match="cannot return"):
        codec.encode("key", {"a": object()})


@given(values, values)
def test_fingerprints_tell_values_apart(a, b):
    assert fingerprint(a) == fingerprint(round_trip(a))
    assert (fingerprint(a) == fingerprint(b)) == (repr(a) == repr(b))


def test_fingerprints_see_the_labels_of_a_series():
    assert fingerprint(pd.Series({"a": 1, "b": 2})) != fingerprint(pd.Series({"b": 1, "a": 2}))


def test_fingerprints_see_every_part_of_a_table():
    edited = TABLE.copy()
    edited.loc[2, "count"] -= 1
    tables = [TABLE, edited, TABLE[::-1], TABLE.rename(columns={7: 8}), TABLE.set_axis([1, 2, 3])]
    assert len(set(map(fingerprint, tables))) == len(tables)
    assert fingerprint(TABLE) == fingerprint(TABLE.copy())
