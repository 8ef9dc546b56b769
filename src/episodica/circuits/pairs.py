"""A table of cue-word pairs, and the patterns that stand for them in the TEACH network."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field, model_validator
from scipy.special import ndtri

from episodica.circuits.teach import CONTEXT, CUE, LETTER, POOL_SIZE, POOLS, WORDS
from episodica.errors import InputError
from episodica.leabra.connections import round_half_up
from episodica.leabra.kernel.layout import Floats
from episodica.leabra.parameters import Share
from episodica.leabra.weights import stream
from episodica.settings import Settings
from episodica.tables import Column, read_table, row_error

MAX_PAIRS = 10_000
COLUMNS = (
    Column("cue", aliases=["scene"]),
    Column("word", aliases=["target", "response"]),
    Column("item", required=False),
    Column("context", required=False),
    Column("letter", required=False, aliases=["stem"]),
    Column("family", required=False),
    Column("pool", "integer", required=False, minimum=1, maximum=2),
)
Pair = Mapping[str, str]
ActiveUnits = Annotated[int, Field(ge=1, lt=POOL_SIZE)]


def plain_label(text: str) -> str:
    """Return a label without its case and spacing, which do not tell two labels apart. Signs do: Rp+ is not Rp-."""
    return "_".join(text.casefold().split())


def read_pairs(source: Path | str | pd.DataFrame) -> list[dict[str, str]]:
    """Return the rows of a table of pairs, as text, with the optional columns filled in."""
    table = read_table(source, COLUMNS, keep_others=True)
    if len(table) > MAX_PAIRS:
        raise InputError(f"the table has {len(table):,} pairs, but the limit is {MAX_PAIRS:,}.")
    for name in table.columns.drop("pool", errors="ignore"):
        labels = table[name].fillna("").astype(str)
        table[name] = labels.groupby(labels.map(plain_label)).transform("first")
    defaults = {
        "item": table["cue"] + "-" + table["word"],
        "context": "first",
        "letter": table["word"],
        "family": table["cue"],
        "pool": table.groupby("cue", sort=False).cumcount() % 2 + 1,
    }
    table = table.assign(**{name: values for name, values in defaults.items() if name not in table})
    repeated = table["item"].duplicated()
    if repeated.any():
        problem = f'the pair "{table["item"][repeated].iloc[0]}" is listed twice.'
        raise row_error(source, table.index[repeated], problem, "List it once, and repeat it with a stage's epochs.")
    return [{str(k): str(v) for k, v in row.items()} for row in table.to_dict("records")]


class Coding(Settings):
    """How items become random binary patterns, in pools of 49 units."""

    item_units: ActiveUnits = 8
    """Active units of a cue, letter or word. The authors' patterns have 8 to 10, and the article says 10."""
    context_units: Annotated[tuple[ActiveUnits, ...], Field(min_length=2, max_length=2)] = (7, 6)
    """Active units of a context in each of its two pools. The article has 10 and 10."""
    context_overlap: Share = 0
    """The share of their active units that any two contexts have in common, to the nearest unit."""
    random_contexts: bool = False
    """Whether contexts are drawn independently, as in the article, and so overlap by chance."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.random_contexts and self.context_overlap:
            raise InputError("random contexts overlap by chance. Set context_overlap or random_contexts, not both.")
        return self

    def shared_units(self, contexts: int) -> tuple[int, int]:
        """Return how many units all contexts share in each pool, refusing more contexts than there is room for."""
        first = round_half_up(self.context_overlap * self.context_units[0])
        shared = first, round_half_up(self.context_overlap * sum(self.context_units)) - first
        needed = max(s + contexts * (active - s) for active, s in zip(self.context_units, shared, strict=True))
        if needed > POOL_SIZE and not self.random_contexts:
            raise InputError(
                f"{contexts} contexts with this overlap need {needed} units, but a pool has {POOL_SIZE}. "
                "Use fewer context_units, more context_overlap, or random_contexts = true."
            )
        return shared


class Lexicon:
    """One simulated subject's patterns. Each depends on the seed and its own label, not on the order of the table."""

    def __init__(self, coding: Coding, contexts: Collection[str], seed: np.random.SeedSequence) -> None:
        self._coding, self._contexts, self._seed = coding, sorted(contexts), seed
        self._orders: dict[str, NDArray[np.int64]] = {}

    def _order(self, label: str) -> NDArray[np.int64]:
        if label not in self._orders:
            self._orders[label] = stream(self._seed, f"patterns/{label}").permutation(POOL_SIZE)
        return self._orders[label]

    def _units(self, part: str, pair: Pair) -> NDArray[np.int64]:
        return self._order(f"{part}/{pair[part]}")[: self._coding.item_units]

    def _context_units(self, context: str, half: int) -> NDArray[np.int64]:
        active = self._coding.context_units[half]
        if self._coding.random_contexts:
            return self._order(f"context/{half}/{context}")[:active]
        shared, order = self._coding.shared_units(len(self._contexts))[half], self._order(f"contexts/{half}")
        own = shared + self._contexts.index(context) * (active - shared)
        return np.concatenate([order[:shared], order[own : own + active - shared]])

    def patterns(self, pairs: Sequence[Pair], parts: Collection[str]) -> Floats:
        """Return (pairs, units), with the named parts of each pair filled in: cue, letter, word and context."""
        patterns = np.zeros((len(pairs), POOLS, POOL_SIZE), np.float32)
        for pattern, pair in zip(patterns, pairs, strict=True):
            for part, pool in (("cue", CUE), ("letter", LETTER), ("word", _word_pool(pair))):
                if part in parts:
                    pattern[pool, self._units(part, pair)] = 1
            for half, pool in enumerate(CONTEXT if "context" in parts else ()):
                pattern[pool, self._context_units(pair["context"], half)] = 1
        return patterns.reshape(len(pairs), -1)

    def meanings(self, pairs: Sequence[Pair], epoch: int, relatedness: float, filler: bool) -> Floats:
        """Return each word with, in the other word pool, a share of the units of a word of its family.

        A word with several relatives there meets one each epoch. With `filler`, an unused word makes up the rest.
        """
        patterns = self.patterns(pairs, ["word"]).reshape(len(pairs), POOLS, POOL_SIZE)
        families: dict[tuple[str, int], list[Pair]] = {}
        for pair in pairs:
            families.setdefault((pair["family"], _word_pool(pair)), []).append(pair)
        for pattern, pair in zip(patterns, pairs, strict=True):
            other_pool = sum(WORDS) - _word_pool(pair)
            relatives = families.get((pair["family"], other_pool), [])
            shared = round_half_up(relatedness * self._coding.item_units) if relatives else 0
            other = pattern[other_pool]
            if shared:
                other[self._units("word", relatives[epoch % len(relatives)])[:shared]] = 1
            if filler:
                other[self._order(f"filler/{pair['word']}")[: self._coding.item_units - shared]] = 1
        return patterns.reshape(len(pairs), -1)

    def score(self, pairs: Sequence[Pair], activity: Floats) -> dict[str, NDArray[np.float64]]:
        """Return the hit rate, false-alarm rate and d′ of each pair's word, in that word's pool.

        d′ uses the log-linear correction, (count + 0.5) / (n + 1), since rates of 0 and 1 are common.
        """
        pools = np.arange(len(pairs)), [_word_pool(pair) for pair in pairs]
        word = self.patterns(pairs, ["word"]).reshape(-1, POOLS, POOL_SIZE)[pools] > 0
        recalled = activity.reshape(-1, POOLS, POOL_SIZE)[pools]
        hits, false_alarms = (word & (recalled >= 0.5)).sum(axis=1), (~word & (recalled > 0.5)).sum(axis=1)
        on, off = word.sum(axis=1), (~word).sum(axis=1)
        return {
            "hit_rate": hits / on,
            "false_alarm_rate": false_alarms / off,
            "dprime": ndtri((hits + 0.5) / (on + 1)) - ndtri((false_alarms + 0.5) / (off + 1)),
        }


def _word_pool(pair: Pair) -> int:
    return WORDS[int(pair["pool"]) - 1]
