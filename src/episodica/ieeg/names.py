"""Matching the names that a lab's files give to the same contact or channel."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

PAIR_NAME = re.compile(r"((.*\D)\d+) ?- ?(\2\d+)")
_DECORATION = re.compile(r"^(?:eeg|ieeg|seeg|ecog|dbs|pol) +|[-_ ]+(?:ref|avg?|car)$")
_RUNS, _SEPARATORS = re.compile(r"[0-9]+|[^0-9]+"), str.maketrans("", "", "-_. ")
_EDF_LABEL_LENGTH = 16


class Pair(NamedTuple):
    """A bipolar pair, its contacts, the channel that holds it and any to subtract."""

    pair: str
    anode: str
    cathode: str
    channel: str
    minus: str = ""
    fault: str = ""

    @property
    def names(self) -> tuple[str, ...]:
        return self[:-1]


def match_names(wanted: Sequence[str], present: Sequence[str]) -> dict[str, int]:
    """Return the place in `present` of each wanted name that has one beyond doubt.

    Names that are the same match first. Of the rest, "RAA1" matches "EEG raa 01-Ref", or the start of it that fits
    an EDF label. Two names that could be taken for each other match nothing.
    """
    found: dict[str, int] = {}
    forms: list[Callable[[str], object]] = [str, _bare, lambda name: name[:_EDF_LABEL_LENGTH]]
    for form in forms if max(map(len, [*wanted, *present]), default=0) > _EDF_LABEL_LENGTH else forms[:2]:
        ours = {name: form(name) for name in wanted if name not in found}
        if not ours:
            break
        taken = set(found.values())
        theirs = {place: form(name) for place, name in enumerate(present) if place not in taken}
        uses = Counter([*ours.values(), *theirs.values()])
        places = {key: place for place, key in theirs.items()}
        found |= {name: places[key] for name, key in ours.items() if key in places and uses[key] == 2}
    return found


def find_name(name: str, present: Collection[str]) -> str:
    """Return the one spelling of `name` in `present`, or ""."""
    if not name or name in present:
        return name
    bare = _bare(name)
    alike = [other for other in present if _bare(other) == bare]
    return alike[0] if len(alike) == 1 else ""


def split_pair(name: str, contacts: Collection[str]) -> tuple[str, str]:
    """Split a pair's name where both halves are known contacts, whose own names may hold hyphens; else ("", "").

    A1-2 is short for A1-A2.
    """
    parts = name.split("-")
    splits = [("-".join(parts[:at]), "-".join(parts[at:])) for at in range(1, len(parts))]
    known = [(anode, cathode) for anode, cathode in splits if anode in contacts and cathode in contacts]
    if not known and name not in contacts:
        splits += [(anode, anode.rstrip("0123456789 ") + cathode) for anode, cathode in splits if cathode.isdigit()]
        spelt = [(find_name(anode, contacts), find_name(cathode, contacts)) for anode, cathode in splits]
        known = [ends for ends in spelt if all(ends)]
    return known[0] if len(known) == 1 and (name not in contacts or PAIR_NAME.fullmatch(name)) else ("", "")


@lru_cache(10_000)
def _bare(name: str) -> tuple[str, ...]:
    """Return a name's runs of letters and its numbers. A prime stays, as it tells left from right."""
    parts = _RUNS.findall(_DECORATION.sub("", name.casefold().strip()))
    return tuple([part.lstrip("0") or "0" if part.isdigit() else part.translate(_SEPARATORS) for part in parts])


def cap_places(channels: Sequence[str]) -> list[list[float]]:
    """Return where scalp channels of these names lie in the 10-05 system, in mm, or NaN."""
    from mne.channels import get_builtin_montages, make_standard_montage

    kind = next(kind for kind in ("colin27_1005", "standard_1005") if kind in get_builtin_montages())  # it was renamed
    cap = make_standard_montage(kind).get_positions()["ch_pos"]
    return [list(1000 * cap[found]) if (found := find_name(name, cap)) else [math.nan] * 3 for name in channels]
