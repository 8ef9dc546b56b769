"""Word vectors, from a word2vec file, a table, or a sentence encoder in ONNX format."""

import gzip
import re
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from io import BufferedIOBase
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from episodica.arrays import FloatArray
from episodica.errors import InputError, require_extra
from episodica.tables import TABLE_SUFFIXES, Column, read_header, read_matrix, read_table
from episodica.tables.cells import plain_name

ONE_HOT = "one-hot"
MAX_DIMENSIONS = 10_000
_MAX_LINE = 1_000_000
_COUNTS = re.compile(rb"(\d{1,12}) (\d{1,5})\s*")
_TEXT_ROW = re.compile(rb"\S+( -?\d+\.?\d*([eE][-+]?\d+)?){2,}\s*")
_LABELS = (Column("word", aliases=("item", "item_name")), Column("category", required=False, allow_missing=True))


@dataclass(frozen=True)
class Embedding:
    """Vectors by word, and the words of each category if the source lists them. Case and spaces never matter."""

    vectors: Mapping[str, FloatArray]
    members: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def has(self, word: str) -> bool:
        return plain_name(word) in self.vectors

    def centroid(self, words: Collection[str], *, normalise: bool = False) -> FloatArray | None:
        """Return the mean vector of the distinct words that have one, or None if none has."""
        known = np.array([self.vectors[word] for word in sorted(set(map(plain_name, words)) & self.vectors.keys())])
        if not len(known):
            return None
        return (known / np.linalg.norm(known, axis=1, keepdims=True).clip(1e-300) if normalise else known).mean(axis=0)


def load_embedding(source: str, words: Collection[str]) -> Embedding:
    """Return vectors for `words` from a file, a model's folder, or a model named as on the Hugging Face hub."""
    path = Path(source).expanduser()
    if path.is_file():
        return _from_file(path, {plain_name(word) for word in words})
    names_file = path.suffix.lower() in (*TABLE_SUFFIXES, ".bin", ".vec", ".gz")
    if path.is_dir() or (re.fullmatch(r"\w[\w.-]*/[\w.-]+", source) and not names_file):
        return _from_encoder(source, sorted({word.lower() for word in words}))
    raise InputError(
        f'there is no file {source}. Embeddings are "{ONE_HOT}", a word2vec or CSV file, or a model such as '
        "Xenova/all-MiniLM-L6-v2."
    )


def _from_file(path: Path, wanted: Collection[str]) -> Embedding:
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
            first = file.readline(_MAX_LINE).removeprefix(b"\xef\xbb\xbf")
            counts = _COUNTS.fullmatch(first)
            if ".bin" in path.suffixes:
                if not counts or not 0 < int(counts[2]) <= MAX_DIMENSIONS:
                    raise ValueError("its first line should give the numbers of words and dimensions")
                return Embedding(_by_word(_binary_rows(file, int(counts[1]), int(counts[2]), wanted), path))
            if counts or _TEXT_ROW.fullmatch(first):
                return Embedding(_by_word(_text_rows(file, b"" if counts else first, wanted), path))
    except InputError:
        raise
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise InputError(f"{path} is not a whole word2vec file: {error}.") from None

    matrix = read_matrix(path)
    members = {}
    if read_header(path, _LABELS) == {"word", "category"}:
        labels = read_table(path, _LABELS).reindex(columns=["word", "category"]).dropna()
        members = labels.groupby(labels["category"].map(plain_name))["word"].agg(list).to_dict()
    return Embedding(_by_word(zip(matrix.index, matrix.to_numpy(), strict=True), path), members)


def _by_word(rows: Iterator[tuple[str, FloatArray]], path: Path) -> dict[str, FloatArray]:
    """Where a file has Apple, APPLE and apple, the common noun is the last."""
    vectors: dict[str, FloatArray] = {}
    plain: dict[str, FloatArray] = {}
    for word, vector in rows:
        if not (np.isfinite(vector).all() and 0 < len(vector) == len(next(iter(vectors.values()), vector))):
            raise InputError(f'{path}: the vector of "{word}" is not a full row of finite numbers.')
        if word == plain_name(word):
            plain.setdefault(word, vector)
        vectors.setdefault(plain_name(word), vector)
    return vectors | plain


def _binary_rows(
    file: BufferedIOBase, n_words: int, width: int, wanted: Collection[str]
) -> Iterator[tuple[str, FloatArray]]:
    block, at = b"", 0
    for _ in range(n_words):
        if len(block) - at < 4 * width + 1000:
            block, at = block[at:] + file.read(_MAX_LINE), 0
        start = block.find(b" ", at) + 1
        if not start or start + 4 * width > len(block):
            raise ValueError(f"it ends before its {n_words:,} words do")
        word, at = block[at:start].decode(errors="replace").strip(), start + 4 * width
        if plain_name(word) in wanted:
            yield word, np.frombuffer(block, "<f4", width, start).astype(float)


def _text_rows(file: BufferedIOBase, first: bytes, wanted: Collection[str]) -> Iterator[tuple[str, FloatArray]]:
    for line in chain([first], iter(lambda: file.readline(_MAX_LINE), b"")):
        word, _, numbers = line.decode(errors="replace").strip().partition(" ")
        if plain_name(word) in wanted:
            yield word, np.array(numbers.split(), float)


def _from_encoder(source: str, words: Sequence[str]) -> Embedding:
    """Embed each word as a sentence: the mean over its tokens, scaled to length 1."""
    for module in ("onnxruntime", "tokenizers", "huggingface_hub"):
        require_extra("embeddings", module)
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    folder = Path(source).expanduser()
    try:
        tokens_file, model_file = (
            str(folder / name) if folder.is_dir() else hf_hub_download(source, name)
            for name in ("tokenizer.json", "onnx/model.onnx")
        )
        tokenizer: Any = Tokenizer.from_file(tokens_file)
        model = onnxruntime.InferenceSession(model_file, providers=["CPUExecutionProvider"])
    except Exception as error:  # three libraries, whose errors share no base class
        raise InputError(
            f"cannot load the model {source}: {str(error).strip().splitlines()[0]}\n"
            "It needs tokenizer.json and onnx/model.onnx, and a connection the first time."
        ) from None
    encode = (tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer).encode  # a step new in 1.0
    vectors = {}
    for word in words:
        tokens = encode(word)
        fields = {"input_ids": tokens.ids, "attention_mask": tokens.attention_mask, "token_type_ids": tokens.type_ids}
        unpadded = np.array(tokens.attention_mask, bool)
        feed = {one.name: np.array(fields[one.name], np.int64)[None, unpadded] for one in model.get_inputs()}
        mean = model.run(None, feed)[0][0].mean(axis=0, dtype=float)
        vectors[plain_name(word)] = mean / np.linalg.norm(mean)
    return Embedding(vectors)
