"""A recording's bipolar pairs: which there are, where they lie, and which cannot be used."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from episodica.arrays import Columns
from episodica.bids import entities, natural_key
from episodica.errors import InputError
from episodica.files import read_bytes
from episodica.ieeg.atlas import assign_networks
from episodica.ieeg.contacts import XYZ, Notes, any_contacts, read_contacts, read_marks
from episodica.ieeg.names import PAIR_NAME, Pair, find_name, match_names, split_pair
from episodica.ieeg.recording import Recording, Signal
from episodica.ieeg.regions import assign_regions
from episodica.ieeg.settings import NetworkSettings, RegionSettings
from episodica.tables.sheets import MAX_BYTES

_WIDEST_GRID = 32
_MOST_NEIGHBOURS = 4  # a contact that more channels are measured against is a common reference
_INTRACRANIAL, _SCALP = ("ECOG", "SEEG", "DBS"), ("EEG",)
_NOT_BRAIN = re.compile(r"(?i)^(sti[ m0-9]|status|trig|event|marker|dc ?[0-9])|eog|ecg|ekg|emg")
_UNKNOWN = "a contact is not in the electrode table"
_MICRO = re.compile(r"(?i)micro(?!med)")


@dataclass(frozen=True)
class Montage:
    """One row of `pairs` for each bipolar pair, screened or not.

    Its columns: pair, anode, cathode, channel (that holds it), minus (the channel to subtract if it is `built`), x, y,
    z, pair_length_mm, the distance to each network, network, hippocampal, epileptic, coincident (under 1 mm long),
    off_cortex (the share of all contacts that are far from it) and `excluded`, which is the reason or "".
    """

    columns: Columns
    channels: list[str]
    fault: str
    """Why the coordinates as a whole cannot be trusted, or ""."""

    @cached_property
    def pairs(self) -> pd.DataFrame:
        text = {name: pd.Series(cells, dtype="str") for name, cells in self.columns.items() if cells.dtype.kind in "OU"}
        return pd.DataFrame(self.columns | text)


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
        contacts = any_contacts(recording, settings, channels.names, heard["deep"])
    places, distinct = contacts.table.distinct(), channels.distinct()
    if recording.scalp or not regions.bipolar:
        found = list(_as_recorded(distinct.names, places.names))
    else:
        found = list(_pairs(distinct, places, all_bipolar=recording.bipolar))
    if not by_atlas and recording.bipolar:  # only the atlas needs to know a bipolar channel's contacts
        found = [pair if pair.anode else pair._replace(anode=pair.channel, fault="") for pair in found]
    columns = dict(zip(Pair._fields, np.array(found, object).reshape(-1, len(Pair._fields)).T, strict=True))
    faults, row_of = columns.pop("fault"), {name: row for row, name in enumerate(places.names)}
    points = np.vstack([places.points * (1 if contacts.standard else np.nan), np.full(3, np.nan)])
    anode, cathode, own = (
        points[[row_of.get(name, -1) for name in columns[end]]] for end in ("anode", "cathode", "pair")
    )
    centre = np.where(np.isnan(anode + cathode), own, (anode + cathode) / 2)
    centre = np.where((columns["cathode"] == "")[:, None], anode, centre)
    length = np.linalg.norm(anode - cathode, axis=1)

    def involves(sites: set[str], names: Collection[str] = ()) -> NDArray[np.bool_]:
        hits = np.zeros(len(found), bool)
        for end, among in {"pair": sites, "anode": sites, "cathode": sites, "channel": names, "minus": names}.items():
            if among:
                hits |= np.fromiter(map(among.__contains__, columns[end]), bool)
        return hits

    # The channel A1 that holds A1-A2 says nothing of A0-A1. A channel A1 beside such pairs speaks for the contact.
    stored = {pair.channel for pair in found if pair.cathode and not pair.minus}

    def marked(mark: str) -> NDArray[np.bool_]:
        return involves(contacts.marks[mark] | (heard[mark] - stored), heard[mark])

    label = np.where(marked("hippocampal"), 1, np.where(marked("labelled"), 0, np.nan))
    networks = assign_networks(centre, settings, label)
    named = {*columns["pair"], *columns["anode"], *columns["cathode"]}
    suspect = marked("epileptic") | involves({find_name(site, named) for site in epileptic} - {""})
    micro_name = np.array([bool(_MICRO.search(pair.pair)) for pair in found], bool)
    outside = {}
    if not by_atlas:
        chosen, torn = assign_regions(found, networks["hippocampal"], recording, regions)
        networks["network"] = np.array(chosen, object)
        outside = {"between two regions": torn, "in no region": networks["network"] == ""}
    in_none = networks["network"] == ""
    reasons = {
        "a contact has no coordinates": np.isnan(centre[:, 0]) & by_atlas,
        "micro-wire": marked("micro") | micro_name,
        "marked as bad": marked("bad"),
        f"contacts over {settings.max_pair_mm:g} mm apart": length > settings.max_pair_mm,
        **outside,
        "in the hippocampus": networks["hippocampal"] & (by_atlas and not settings.keeps_hippocampus),
        "deep-brain contacts, in no cortical network": in_none & marked("deep"),
        "in no network": in_none,
        "epileptic site": suspect & settings.exclude_epileptic,
    }
    reason = np.array([*reasons, ""], object)[np.argmax([*reasons.values(), np.ones(len(found), bool)], axis=0)]
    columns |= dict(zip(XYZ, centre.T, strict=True))
    columns |= {"pair_length_mm": length, **networks, "built": columns["minus"] != "", "epileptic": suspect}
    columns |= {"coincident": length < 1, "off_cortex": np.full(len(found), contacts.off_cortex)}
    columns["excluded"] = np.full(len(found), contacts.fault) if contacts.fault else np.where(faults, faults, reason)
    return Montage(columns, distinct.names, contacts.fault)


def montage_key(recording: Recording) -> object:
    """Return a value that two recordings share only if they have the same montage."""
    systems = [path for path in recording.sidecars if path.name.endswith("_coordsystem.json")]
    files = [*recording.electrodes, *systems, recording.channels]
    contents = [
        (entities(path).get("space"), read_bytes(path, MAX_BYTES)) if path and path.is_file() else recording
        for path in files
    ]
    return recording.bipolar, recording.scalp, *contents


def _as_recorded(channels: list[str], contacts: list[str]) -> Iterator[Pair]:
    whole, sites = match_names(channels, contacts), set(contacts)
    for name in channels:
        anode, cathode = split_pair(name, sites)
        yield Pair(name, anode or (contacts[whole[name]] if name in whole else name), cathode, name)


def _pairs(channels: Notes, contacts: Notes, *, all_bipolar: bool) -> Iterator[Pair]:
    """Yield the pairs that channels hold, those that can be built, and the channels that are in neither."""
    names, known = channels.names, contacts.names
    sites = set(known)
    whole = {name: known[place] for name, place in match_names(names, known).items()}
    ends = {}
    for name, reference in zip(names, channels.text("reference"), strict=True):
        anode, cathode = split_pair(name, sites)
        if name in whole and not anode:
            anode, cathode = whole[name], find_name(reference, sites) or reference
        ends[name] = (anode, cathode)
    uses = Counter(cathode for _, cathode in ends.values())

    stored: set[tuple[str, str]] = set()
    single, others = {}, []
    for name, (anode, cathode) in ends.items():
        if name in whole and (halves := PAIR_NAME.fullmatch(anode)):  # the table of electrodes gives its midpoint
            yield Pair(anode, halves[1], halves[3], name)
        elif cathode in sites and cathode != anode and uses[cathode] <= _MOST_NEIGHBOURS:
            fault = "another channel holds the same pair" * ((anode, cathode) in stored)
            stored |= {(anode, cathode), (cathode, anode)}
            yield Pair(f"{anode}-{cathode}" if not fault else name, anode, cathode, name, fault=fault)
        elif not anode:
            others.append(Pair(name, "", "", name, fault=_UNKNOWN))
        elif all_bipolar or cathode.lower() == "bipolar":
            others.append(Pair(name, "", "", name, fault="bipolar, but its other contact is not named"))
        else:
            single[anode] = (name, cathode.lower())
    for anode, cathode in adjacent_contacts(contacts.where([name in single for name in known])) if single else ():
        if (anode, cathode) not in stored:
            (first, one), (second, other) = single[anode], single[cathode]
            cancels = one == other or not one or not other
            fault = "" if cancels else "its two channels have different references"
            yield Pair(f"{anode}-{cathode}", anode, cathode, first, second, fault)
    yield from others


def common_rows(sessions: Sequence[Columns] | Sequence[pd.DataFrame]) -> list[int]:
    """Return the first session's rows of the pairs that are usable in every session, and in the same network."""
    rows = [list(zip(own["pair"], own["network"], own["excluded"], strict=True)) for own in sessions]
    everywhere = set(rows[0]).intersection(*rows)
    first: dict[str, int] = {}
    for at, row in enumerate(rows[0]):
        if row in everywhere and not row[2]:
            first.setdefault(row[0], at)
    return list(first.values())


def common_pairs(sessions: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Return those pairs, at their first session's place."""
    first = sessions[0].iloc[common_rows(sessions)]
    epileptic = {name for pairs in sessions for name in pairs["pair"].to_numpy()[pairs["epileptic"].to_numpy()]}
    return first.assign(epileptic=first["pair"].isin(epileptic)).reset_index(drop=True)


def shortage(pairs: Columns | pd.DataFrame, settings: NetworkSettings, *, by_atlas: bool = True) -> str:
    """Return why the pairs that are not excluded are too few to analyse, or "". Other regions need only one."""
    usable = Counter(np.asarray(pairs["network"])[np.asarray(pairs["excluded"]) == ""].tolist())
    if not by_atlas:
        return "" if usable else "no usable channel is in any region"
    short = [name for name in settings.areas if usable[name] < settings.min_pairs]
    return f"fewer than {settings.min_pairs} pairs in {' and '.join(short)}" if short else ""


def adjacent_contacts(contacts: Notes) -> Iterator[tuple[str, str]]:
    """Yield neighbours on each lead: successive contacts of a strip or depth electrode, and a grid's rows and columns.

    Tables do not give a grid's width, and warping to a template bends it too much for nearest neighbours to do.
    So of all widths, a single row included, the one whose neighbours lie closest together is taken.
    """
    place = dict(zip(contacts.names, contacts.points.tolist(), strict=True))
    kind = dict(zip(contacts.names, map(str.lower, contacts.text("type")), strict=True))
    leads: dict[tuple[str, str], list[str]] = {}
    for name, group in zip(contacts.names, contacts.text("group"), strict=True):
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


def _channels(recording: Recording) -> Notes:
    if recording.channels:
        table = Notes.read(recording.channels)
        kinds = _SCALP if recording.scalp else _INTRACRANIAL
        table = table.where([kind.upper() in (*kinds, "") for kind in table.text("type")])
        if not table.names:
            named = "EEG" if recording.scalp else "ECOG, SEEG or DBS"
            raise InputError(f"{recording.channels.name} has no channel whose type is {named}")
        return table
    if not recording.downloaded:
        raise InputError("there is neither a channels.tsv nor a signal")
    # A trigger channel spells out the labels, and an eye channel is no sign of memory.
    return Notes([name for name in Signal(recording).names if not _NOT_BRAIN.search(name)], {})
