"""A recording's bipolar pairs: which there are, where they lie, and which cannot be used."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from episodica.bids import entities, natural_key
from episodica.errors import InputError
from episodica.files import checksum
from episodica.ieeg.atlas import assign_networks
from episodica.ieeg.contacts import XYZ, any_contacts, notes, read_contacts, read_marks, read_notes
from episodica.ieeg.names import PAIR_NAME, find_name, match_names, split_pair
from episodica.ieeg.recording import Recording, Signal
from episodica.ieeg.regions import assign_regions
from episodica.ieeg.settings import NetworkSettings, RegionSettings

_WIDEST_GRID = 32
_MOST_NEIGHBOURS = 4  # a contact that more channels are measured against is a common reference
_INTRACRANIAL, _SCALP = ("ECOG", "SEEG", "DBS"), ("EEG",)
_NOT_BRAIN = re.compile(r"(?i)^(sti[ m0-9]|status|trig|event|marker|dc ?[0-9])|eog|ecg|ekg|emg")
_UNKNOWN = "a contact is not in the electrode table"


@dataclass(frozen=True)
class Montage:
    """One row of `pairs` for each bipolar pair, screened or not.

    Its columns: pair, anode, cathode, channel (that holds it), minus (the channel to subtract if it is `built`), x, y,
    z, pair_length_mm, the distance to each network, network, hippocampal, epileptic, coincident (under 1 mm long),
    off_cortex (the share of all contacts that are far from it) and `excluded`, which is the reason or "".
    """

    pairs: pd.DataFrame
    channels: list[str]
    fault: str
    """Why the coordinates as a whole cannot be trusted, or ""."""


class _Pair(NamedTuple):
    pair: str
    anode: str
    cathode: str
    channel: str
    minus: str = ""
    fault: str = ""


def read_montage(
    recording: Recording,
    settings: NetworkSettings,
    epileptic: Collection[str] = (),
    regions: RegionSettings | None = None,
) -> Montage:
    """Use the channels that are bipolar as they are, and pair the others. `epileptic` names contacts or pairs.

    A channel that is used as recorded has a row too, with no cathode.
    """
    regions = regions or RegionSettings()
    channels = _channels(recording)
    heard, by_atlas = read_marks([channels]), regions.by_atlas
    if by_atlas and recording.scalp:
        raise InputError("scalp EEG has no contacts in the cortex; give --regions all")
    if by_atlas:
        contacts = read_contacts(recording, settings, heard["deep"])
    else:
        contacts = any_contacts(recording, settings, list(channels.index), heard["deep"])
    places, distinct = (
        table if table.index.is_unique else table[~table.index.duplicated()] for table in (contacts.table, channels)
    )
    if recording.scalp or not regions.bipolar:
        found = list(_as_recorded(list(distinct.index), list(places.index)))
    else:
        found = list(_pairs(distinct, places, all_bipolar=recording.bipolar))
    if not by_atlas and recording.bipolar:  # only the atlas needs to know a bipolar channel's contacts
        found = [pair if pair.anode else pair._replace(anode=pair.channel, fault="") for pair in found]
    columns = {name: [getattr(pair, name) for pair in found] for name in _Pair._fields}
    faults = np.array(columns.pop("fault"), str)

    points = np.vstack(
        [
            np.column_stack([places[axis].to_numpy(float) for axis in XYZ]) * (1 if contacts.standard else np.nan),
            np.full(3, np.nan),
        ]
    )
    anode, cathode, own = (points[places.index.get_indexer(columns[end])] for end in ("anode", "cathode", "pair"))
    centre = np.where(np.isnan(anode + cathode), own, (anode + cathode) / 2)
    centre = np.where((np.array(columns["cathode"], str) == "")[:, None], anode, centre)
    length = np.linalg.norm(anode - cathode, axis=1)

    def involves(sites: set[str], names: Collection[str] = ()) -> NDArray[np.bool_]:
        if not sites and not names:
            return np.zeros(len(found), bool)
        return np.array(
            [
                p.pair in sites or p.anode in sites or p.cathode in sites or p.channel in names or p.minus in names
                for p in found
            ],
            bool,
        )

    # The channel A1 that holds A1-A2 says nothing of A0-A1. A channel A1 beside such pairs speaks for the contact.
    stored = {pair.channel for pair in found if pair.cathode and not pair.minus}

    def marked(mark: str) -> NDArray[np.bool_]:
        return involves(contacts.marks[mark] | (heard[mark] - stored), heard[mark])

    label = np.where(marked("hippocampal"), 1, np.where(marked("labelled"), 0, np.nan))
    networks = assign_networks(centre, settings, label)
    named = {*columns["pair"], *columns["anode"], *columns["cathode"]}
    suspect = marked("epileptic") | involves({find_name(site, named) for site in epileptic} - {""})
    micro_name = np.array([bool(re.search(r"(?i)micro(?!med)", pair.pair)) for pair in found], bool)
    outside = {}
    if not by_atlas:
        networks["network"], torn = assign_regions(pd.DataFrame(columns), networks["hippocampal"], recording, regions)
        outside = {"between two regions": torn, "in no region": networks["network"].to_numpy() == ""}
    in_none = networks["network"].to_numpy() == ""
    reasons = {
        "a contact has no coordinates": np.isnan(centre[:, 0]) & by_atlas,
        "micro-wire": marked("micro") | micro_name,
        "marked as bad": marked("bad"),
        f"contacts over {settings.max_pair_mm:g} mm apart": length > settings.max_pair_mm,
        **outside,
        "in the hippocampus": networks["hippocampal"].to_numpy() & (by_atlas and not settings.keeps_hippocampus),
        "deep-brain contacts, in no cortical network": in_none & marked("deep"),
        "in no network": in_none,
        "epileptic site": suspect & settings.exclude_epileptic,
    }
    excluded = np.where(faults != "", faults, np.select(list(reasons.values()), list(reasons), ""))
    pairs = pd.DataFrame(
        {name: pd.Series(cells, dtype="str").array for name, cells in columns.items()}
        | dict(zip(XYZ, centre.T, strict=True))
        | {"pair_length_mm": length, **networks, "built": np.array(columns["minus"], str) != ""}
        | {"epileptic": suspect, "coincident": length < 1, "off_cortex": contacts.off_cortex}
        | {"excluded": np.full(len(found), contacts.fault) if contacts.fault else excluded}
    )
    return Montage(pairs, list(dict.fromkeys(channels.index)), contacts.fault)


def montage_key(recording: Recording) -> object:
    """Return a value that two recordings share only if they have the same montage."""
    systems = [path for path in recording.sidecars if path.name.endswith("_coordsystem.json")]
    files = [*recording.electrodes, *systems, recording.channels]
    contents = [
        (entities(path).get("space"), checksum(path)) if path and path.is_file() else recording for path in files
    ]
    return recording.bipolar, recording.scalp, *contents


def _as_recorded(channels: list[str], contacts: list[str]) -> Iterator[_Pair]:
    whole, sites = match_names(channels, contacts), set(contacts)
    for name in channels:
        anode, cathode = split_pair(name, sites)
        yield _Pair(name, anode or (contacts[whole[name]] if name in whole else name), cathode, name)


def _pairs(channels: pd.DataFrame, contacts: pd.DataFrame, *, all_bipolar: bool) -> Iterator[_Pair]:
    """Yield the pairs that channels hold, those that can be built, and the channels that are in neither."""
    names, known = list(channels.index), list(contacts.index)
    sites = set(known)
    whole = {name: known[place] for name, place in match_names(names, known).items()}
    ends = {}
    for name, reference in zip(names, notes(channels, "reference"), strict=True):
        anode, cathode = split_pair(name, sites)
        if name in whole and not anode:
            anode, cathode = whole[name], find_name(reference, sites) or reference
        ends[name] = (anode, cathode)
    uses = Counter(cathode for _, cathode in ends.values())

    stored: set[tuple[str, str]] = set()
    single, others = {}, []
    for name, (anode, cathode) in ends.items():
        if name in whole and (halves := PAIR_NAME.fullmatch(anode)):  # the table of electrodes gives its midpoint
            yield _Pair(anode, halves[1], halves[3], name)
        elif cathode in sites and cathode != anode and uses[cathode] <= _MOST_NEIGHBOURS:
            fault = "another channel holds the same pair" * ((anode, cathode) in stored)
            stored |= {(anode, cathode), (cathode, anode)}
            yield _Pair(f"{anode}-{cathode}" if not fault else name, anode, cathode, name, fault=fault)
        elif not anode:
            others.append(_Pair(name, "", "", name, fault=_UNKNOWN))
        elif all_bipolar or cathode.lower() == "bipolar":
            others.append(_Pair(name, "", "", name, fault="bipolar, but its other contact is not named"))
        else:
            single[anode] = (name, cathode.lower())
    for anode, cathode in adjacent_contacts(contacts[contacts.index.isin(single)]) if single else ():
        if (anode, cathode) not in stored:
            (first, one), (second, other) = single[anode], single[cathode]
            cancels = one == other or not one or not other
            fault = "" if cancels else "its two channels have different references"
            yield _Pair(f"{anode}-{cathode}", anode, cathode, first, second, fault)
    yield from others


def common_pairs(sessions: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Return the pairs that are usable in every session, and in the same network, at their first session's place."""
    rows = [
        list(zip(*(own[name].tolist() for name in ("pair", "network", "excluded")), strict=True)) for own in sessions
    ]
    everywhere = set(rows[0]).intersection(*rows)
    first = sessions[0][[row in everywhere and not row[2] for row in rows[0]]].drop_duplicates("pair")
    epileptic = {name for pairs in sessions for name in pairs["pair"].to_numpy()[pairs["epileptic"].to_numpy()]}
    return first.assign(epileptic=first["pair"].isin(epileptic)).reset_index(drop=True)


def shortage(pairs: pd.DataFrame, settings: NetworkSettings, *, by_atlas: bool = True) -> str:
    """Return why the pairs that are not excluded are too few to analyse, or "". Other regions need only one."""
    usable = Counter(pairs["network"].to_numpy()[pairs["excluded"].to_numpy() == ""])
    if not by_atlas:
        return "" if usable else "no usable channel is in any region"
    short = [name for name in settings.areas if usable[name] < settings.min_pairs]
    return f"fewer than {settings.min_pairs} pairs in {' and '.join(short)}" if short else ""


def adjacent_contacts(contacts: pd.DataFrame) -> Iterator[tuple[str, str]]:
    """Yield neighbours on each lead: successive contacts of a strip or depth electrode, and a grid's rows and columns.

    Tables do not give a grid's width, and warping to a template bends it too much for nearest neighbours to do.
    So of all widths, a single row included, the one whose neighbours lie closest together is taken.
    """
    place = dict(zip(contacts.index, contacts[XYZ].to_numpy(), strict=True))
    kind = dict(zip(contacts.index, map(str.lower, notes(contacts, "type")), strict=True))
    leads: dict[tuple[str, str], list[str]] = {}
    for name, group in zip(contacts.index, notes(contacts, "group"), strict=True):
        # A group may hold several leads, as when it is "depth" for all of them.
        leads.setdefault((group, name.rstrip("0123456789") if name[-1].isdigit() or not group else ""), []).append(name)
    for members in leads.values():
        names = sorted(members, key=natural_key)
        layouts = [list(pairwise(names))]
        numbered = {int(found[0]): name for name in names if (found := re.search(r"[0-9]{1,4}$", name))}
        if len(numbered) == len(names) and any(kind[name] not in ("strip", "depth", "micro") for name in names):
            for width in range(2, min((max(numbered) - min(numbered) + 1) // 2, _WIDEST_GRID) + 1):
                steps = [(n, n + step) for n in numbered for step in (1, width) if step > 1 or n % width]
                layouts.append([(numbered[a], numbered[b]) for a, b in steps if b in numbered])
        lengths = [[mm for a, b in pairs if (mm := math.dist(place[a], place[b])) >= 0] for pairs in layouts]
        yield from layouts[np.argmin([sum(own) / len(own) if own else np.inf for own in lengths])]


def _channels(recording: Recording) -> pd.DataFrame:
    if recording.channels:
        table = read_notes(recording.channels)
        kinds = _SCALP if recording.scalp else _INTRACRANIAL
        wanted = [kind.upper() in (*kinds, "") for kind in notes(table, "type")]
        table = table if all(wanted) else table[wanted]
        if not len(table):
            named = "EEG" if recording.scalp else "ECOG, SEEG or DBS"
            raise InputError(f"{recording.channels.name} has no channel whose type is {named}")
        return table
    if not recording.downloaded:
        raise InputError("there is neither a channels.tsv nor a signal")
    # A trigger channel spells out the labels, and an eye channel is no sign of memory.
    return pd.DataFrame(index=pd.Index([n for n in Signal(recording).names if not _NOT_BRAIN.search(n)], object))
