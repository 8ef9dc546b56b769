import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from episodica.decoding.embeddings import load_embedding
from episodica.errors import InputError

ROWS = {"CAT": [9, 9, 9], "cat": [1, 2.5, -3], "null": [0, 1, 0], "ice_cream": [2, 0, 1]}
BINARY = b"4 3\n" + b"".join(word.encode() + b" " + np.float32(v).tobytes() + b"\n" for word, v in ROWS.items())
TEXT = "".join(f"{word} {' '.join(map(str, v))}\n" for word, v in ROWS.items())
FILES = {
    "v.bin": BINARY,
    "v.bin.gz": gzip.compress(BINARY),
    "v.vec": f"4 3\n{TEXT}".encode(),
    "glove.txt": TEXT.encode(),
    "v.csv": ("word,d1,d2,d3\n" + TEXT.replace(" ", ",")).encode(),
    "excel.csv": ("Word;d1;d2;d3\n" + TEXT.replace(" ", ";").replace(".", ",")).encode("utf-8-sig"),
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_vectors(name, tmp_path):
    (tmp_path / name).write_bytes(FILES[name])
    embedding = load_embedding(str(tmp_path / name), ["Cat", "NULL", "ICE CREAM", "DOG"])
    assert_allclose(embedding.centroid(["CAT", "cat", "NULL", "DOG"]), [0.5, 1.75, -1.5])
    assert embedding.has("ICE CREAM")
    assert embedding.centroid(["DOG"]) is None


@given(name=st.sampled_from(list(FILES)), cut=st.integers(0, 80), junk=st.binary(max_size=4), resume=st.integers(0, 80))
def test_a_damaged_file_gives_vectors_or_a_clear_error(tmp_path, name, cut, junk, resume):
    path = tmp_path / name
    path.write_bytes(FILES[name][:cut] + junk + FILES[name][resume:])
    try:
        vectors = load_embedding(str(path), list(ROWS)).vectors
    except InputError as error:
        assert name in str(error)
    else:
        assert len({len(vector) for vector in vectors.values()}) <= 1
        assert all(np.isfinite(vector).all() for vector in vectors.values())


def test_a_mistyped_file_is_not_sought_on_the_hub():
    with pytest.raises(InputError, match="there is no file"):
        load_embedding("data/vectors.csv", ["cat"])


def test_category_means_of_word2vec(shared):
    """Cosines from the provenance note of the vectors."""
    embedding = load_embedding(str(shared("data/embeddings/word2vec_googlenews_catfr_en.csv")), [])
    assert embedding.has("AXE")
    for first, second, cosine in [
        ("fruit", "vegetables", 0.7373),
        ("zoo", "farmanimals", 0.6044),
        ("weather", "tools", 0.2101),
    ]:
        a, b = (embedding.centroid(embedding.members[name]) for name in (first, second))
        assert a @ b / np.linalg.norm(a) / np.linalg.norm(b) == pytest.approx(cosine, abs=1e-4)


def test_a_sentence_encoder_from_the_hub():
    for module in ("onnxruntime", "tokenizers", "huggingface_hub"):
        pytest.importorskip(module)
    from huggingface_hub import hf_hub_download

    model = "Xenova/all-MiniLM-L6-v2"
    try:
        hf_hub_download(model, "onnx/model.onnx")
    except Exception as error:
        pytest.skip(f"the model hub cannot be reached: {error}")
    vectors = load_embedding(model, ["CAT", "DOG", "HAMMER"]).vectors
    assert vectors["cat"].shape == (384,)
    assert np.linalg.norm(vectors["cat"]) == pytest.approx(1)
    assert vectors["cat"] @ vectors["dog"] > vectors["cat"] @ vectors["hammer"] + 0.2
