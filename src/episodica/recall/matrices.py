"""Free recall from a recalls matrix: a row for each list, with the serial positions in the order of recall."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from episodica.errors import InputError, unknown_name
from episodica.recall.headers import (
    Header,
    Reading,
    read_known,
    require_filled,
    unnamed_person,
    with_list_numbers,
    with_people,
)
from episodica.recall.own_columns import set_apart
from episodica.recall.scoring import LIST_KEY, MAX_POSITION
from episodica.tables import Column, as_text, read_table, row_error
from episodica.tables.cells import plain_name
from episodica.tables.named_arrays import read_arrays

_INTRUSION_CODES = (88, 99, 888, 999)
_FIELDS = {
    "recalls": (),
    "item": ("presitems", "preswords", "presitemids", "presitemnos", "presitemnumbers"),
    "response": ("recitems", "recwords", "recitemids", "recitemnos", "recitemnumbers"),
    "subject": ("subjects", "subj", "participant", "subjid"),
    "session": (),
    "list": (),
    "category": ("prescategory", "prescategories", "prescategoryids", "prescatnos"),
    "response_time": ("times", "rectimes"),
    "list_length": (),
}
_RECALL_STEMS = ("r", "rec", "recall", "recalls", "output", "out", "op", "v", "x", "var", "")


def recall_columns(header: Header) -> list[str]:
    """Return the numbered headers, such as recall1, recall2..., in the order of their numbers."""
    numbered = [
        (found, cell) for cell in header.cells if (found := re.fullmatch(r"([a-z]*)([0-9]{1,4})", plain_name(cell)))
    ]
    stems = Counter(found[1] for found, _ in numbered if found[1] in _RECALL_STEMS)
    stem = stems.most_common(1)[0][0] if stems else None
    cells = [cell for found, cell in sorted(numbered, key=lambda own: int(own[0][2])) if found[1] == stem]
    if stem == "":  # bare numbers may be a row of recalls, so they must count from 0, or stand beside a known header
        first = int("subject" in header.known and cells[0] == "1")
        cells *= cells == [str(first + at) for at in range(len(cells))]
    return cells if len(cells) > 1 else []


def read_bare_matrix(reading: Reading, rows: Mapping[int, list[float]]) -> pd.DataFrame:
    """Return the events of one person's text file, from its rows of numbers by their line."""
    width = max(map(len, rows.values()))
    if width > MAX_POSITION:
        raise InputError(f"{reading.name} has a row of {width:,} numbers, and the limit is {MAX_POSITION:,}.")
    recalls = np.array([[*row, *[np.nan] * (width - len(row))] for row in rows.values()])
    first, again = recalls[:, 0], (recalls[:, 1:] == recalls[:, :1]).any(axis=1)
    if len(first) >= 6 and (np.diff(first) >= 0).all() and (first[0] < first[-1] or again.mean() > 0.3):
        raise InputError(
            f"{reading.name}: the first column seems to number people or lists, not to hold recalls. Put a header "
            "above the columns, such as: subject list recall1 recall2 recall3."
        )
    lists = pd.DataFrame({"subject": unnamed_person(reading), "session": ""}, index=list(rows))
    return _events(reading, lists, recalls, {}, {}, None)


def read_matrix_table(reading: Reading, header: Header) -> pd.DataFrame:
    """Return the events of a table with numbered columns of recalls, and perhaps the subject and others."""
    if not (names := recall_columns(header)):
        raise InputError(f"{reading.name} has neither rows of numbers only, nor columns such as recall1, recall2.")
    if "list" not in header.known and "trial" in header.known:
        header = Header(header.cells, header.known | {"list": header.known["trial"]})
    recalls = read_table(reading.source, [Column(name, "number", allow_missing=True) for name in names])
    lists = read_known(reading.source, header, names[:1], LIST_KEY).drop(columns=names, errors="ignore")
    lengths = [name for name in lists.columns if plain_name(name) == "listlength"]
    stated = [Column(name, "integer", minimum=1, maximum=MAX_POSITION) for name in lengths[:1]]
    length = read_table(reading.source, stated).iloc[:, 0].to_numpy(float) if stated else None
    return _events(reading, with_people(lists, reading), recalls[names].to_numpy(), {}, {}, length)


def read_struct(reading: Reading) -> pd.DataFrame:
    """Return the events of a MATLAB struct or an HDF5 group with `recalls`, and perhaps the other usual fields."""
    fields, ours = _struct_fields(reading)
    recalls = fields.pop(ours["recalls"])
    n_lists = len(recalls)
    known = {name: fields.pop(own) for name, own in ours.items() if name != "recalls"}
    length = known.pop("list_length", None)
    if length is not None and (length.dtype == object or length.size not in (1, n_lists)):
        raise InputError(f"{reading.name}: {ours['list_length']} must be one number, or one for each list.")
    for name, array in known.items():
        if name in LIST_KEY and array.size == 1:
            known[name] = np.full((n_lists, 1), array.item())
        elif (array.size if name in LIST_KEY else len(array)) != n_lists:
            raise InputError(f"{reading.name}: recalls has {n_lists:,} rows, but {ours[name]} has {len(array):,}.")
    if "response_time" in known and known["response_time"].dtype == object:
        raise InputError(f"{reading.name}: {ours['response_time']} must hold numbers.")
    alike = ours.get("response", "").lower().replace("rec", "pres", 1) == ours.get("item", "").lower()
    if not alike and not {"item", "response"} <= reading.settings.columns.keys():
        known.pop("response", None)  # it names words in another way than the study lists do

    own = {name: array for name, array in fields.items() if len(array) == n_lists > 1}
    lists = pd.DataFrame(
        {name: _labels(a).ravel() for name, a in own.items() if a.shape[1] == 1}, range(1, n_lists + 1), dtype="str"
    )
    lists = set_apart(lists, []).assign(**{name: _labels(known[name]).ravel() for name in LIST_KEY if name in known})
    width = known["item"].shape[1] if "item" in known else 0
    of_word = {
        name: array for name, array in own.items() if array.shape[1] == width > 1 and "rec" not in name.lower()[:3]
    }
    of_word = {
        name: array for name, array in of_word.items() if width != recalls.shape[1] or name.lower().startswith("pres")
    }
    of_word = dict(zip(set_apart(pd.DataFrame(columns=list(of_word)), []).columns, of_word.values(), strict=False))
    of_word |= {name: known[name] for name in ("item", "category") if name in known}
    of_recall: dict[str, NDArray[Any]] = {name: known[name] for name in ("response", "response_time") if name in known}
    return _events(reading, with_people(lists, reading), recalls, of_word, of_recall, length, zeros_pad=True)


def _struct_fields(reading: Reading) -> tuple[dict[str, NDArray[Any]], dict[str, str]]:
    """Return the fields beside `recalls`, with a row for each list, and which of them have our names."""
    arrays, given = read_arrays(reading.source), reading.settings.columns
    for name in sorted(given.keys() - _FIELDS.keys()):
        raise unknown_name("field", name, _FIELDS)
    wanted = plain_name(given.get("recalls", "recalls"))
    found = [name for name in arrays.by_name if wanted in (plain_name(name), plain_name(name.rpartition(".")[2]))]
    if len(found) != 1:
        shapes = [f"{name} ({' × '.join(map(str, array.shape))})" for name, array in arrays.by_name.items()]
        tables = found or [name for name, array in arrays.by_name.items() if array.ndim == 2 and min(array.shape) > 1]
        raise InputError(
            f"{reading.name} has {'several arrays' if found else 'no array'} named {given.get('recalls', 'recalls')}. "
            f"It holds: {', '.join(shapes[:30]) or 'no array of numbers'}.\n"
            f"Name the one with the serial positions in the order of recall: --columns recalls={[*tables, 'NAME'][0]}"
        )
    group = found[0][: found[0].rfind(".") + 1]
    fields = {name[len(group) :]: array for name, array in arrays.by_name.items() if name.startswith(group)}
    by_plain, ours = {plain_name(name): name for name in fields}, {"recalls": found[0][len(group) :]}
    for name, aliases in list(_FIELDS.items())[1:]:
        spellings = [plain_name(given[name].removeprefix(group))] if name in given else [plain_name(name), *aliases]
        if match := next((by_plain[own] for own in spellings if own in by_plain), None):
            ours[name] = match
        elif name in given:
            raise unknown_name("field", given[name], fields)
    recalls = fields[ours["recalls"]]
    if recalls.dtype == object or recalls.ndim != 2 or len(set(ours.values())) < len(ours):
        raise InputError(f"{reading.name}: {found[0]} must be a matrix of numbers, and each field may be named once.")
    if not arrays.from_matlab and _is_transposed(
        recalls, *(fields.get(ours.get(own, "")) for own in ("subject", "item"))
    ):
        fields = {name: array.T for name, array in fields.items()}
    n_lists = len(fields[ours["recalls"]])
    as_column = {name: array.ndim < 2 or array.size == n_lists for name, array in fields.items()}
    return {name: array.reshape(-1, 1) if as_column[name] else array for name, array in fields.items()}, ours


def _is_transposed(recalls: NDArray[Any], subject: NDArray[Any] | None, items: NDArray[Any] | None) -> bool:
    """Tell whether the lists are the columns, as MATLAB's h5write and Julia store them."""
    if subject is not None and subject.size > 1 and recalls.shape[0] != recalls.shape[1]:
        return subject.size == recalls.shape[1]
    if items is not None and items.ndim == 2 and items.shape != recalls.shape:
        return items.shape[1] == recalls.shape[1]
    return subject is not None and subject.size > 1 and subject.shape == (1, subject.size)


def _labels(array: NDArray[Any]) -> NDArray[np.object_]:
    codes, distinct = pd.factorize(array.ravel())
    texts = [own or None if isinstance(own, str) else f"{own:.15g}" for own in distinct]
    return np.array([*texts, None], object)[codes].reshape(array.shape)


def _events(
    reading: Reading,
    lists: pd.DataFrame,
    recalls: NDArray[np.float64],
    of_word: Mapping[str, NDArray[Any]],
    of_recall: Mapping[str, NDArray[Any]],
    length: NDArray[np.float64] | None,
    zeros_pad: bool = False,
) -> pd.DataFrame:
    def refuse(wrong: NDArray[np.bool_], problem: str, remedy: str) -> None:
        if wrong.any():
            rows = lists.index[wrong.any(axis=1)]
            raise row_error(reading.name, rows, f"{recalls[wrong][0]:g} {problem}", remedy)

    padding = (recalls == 0) | (np.isnan(recalls) & ~np.isnan(recalls).all(axis=0))
    recalls = np.where(np.isnan(recalls), 0, recalls)
    refuse(~np.isfinite(recalls) | (recalls != recalls.round()), "is no serial position.", "")
    later = np.cumsum((recalls > 0)[:, ::-1], axis=1)[:, ::-1] > 0
    remedy = "Serial positions count from 1, and 0 or a gap only pads the end of a row. Mark an intrusion with -1."
    refuse(padding & later & (not zeros_pad), "or a gap comes before a recall.", remedy)
    if recalls.size > 8 and set(np.unique(recalls)) == {0, 1} and (recalls.sum(axis=1) > 1).mean() > 0.5:
        raise InputError(f"{reading.name} marks the words recalled with 1, but their order of recall is needed.")
    lengths = _lengths(reading, recalls, of_word.get("item"), length)
    beyond = (recalls > lengths[:, None]) & ~np.isin(recalls, _INTRUSION_CODES)
    refuse(beyond, "is past the end of the list.", "Mark an intrusion with -1 or 88, or correct --list-length.")

    require_filled(lists, ["list"], reading.name)
    order = lists.groupby(LIST_KEY[:2]).cumcount() + 1
    lists = with_list_numbers(lists.assign(list=lists.get("list", order)), reading.name)
    if (twice := lists.duplicated(LIST_KEY)).any():
        raise row_error(reading.name, lists.index[twice], "this list already has a row.", "Add a session column.")
    shown = np.arange(lengths.max()) < lengths[:, None]
    names = np.strings.add(lists["list"].to_numpy().astype(str)[:, None], "-")
    items = np.strings.add(names, np.arange(1, shown.shape[1] + 1).astype(str)).astype(object)
    studied = {"item": items} | {name: _fitted(_labels(array), shown.shape, None) for name, array in of_word.items()}
    if (blank := shown & pd.isna(studied["item"])).any():
        raise row_error(reading.name, lists.index[blank.any(axis=1)], "the list has fewer words than its length.")

    hit = (recalls > 0) & (recalls <= lengths[:, None])
    said = np.take_along_axis(studied["item"], np.where(hit, recalls - 1, 0).astype(int), axis=1)
    spoken: dict[str, NDArray[Any]] = {"item": np.where(hit, said, "?")}
    if "response" in of_recall:  # which tells an intrusion from an earlier list
        named = _fitted(_labels(of_recall["response"]), recalls.shape, None)
        unnamed = pd.isna(named) | np.isin(named.astype(str), ["0", "-1"])
        spoken["item"] = np.where(hit | unnamed, spoken["item"], named)
    if "response_time" in of_recall:
        times = _fitted(of_recall["response_time"], recalls.shape, np.nan)
        spoken["response_time"] = np.where(times > 0, times, np.nan)
    parts = []
    for kind, present, columns in [("study", shown, studied), ("recall", recalls != 0, spoken)]:
        values = {name: array[present] for name, array in columns.items()}
        values |= {"trial_type": kind, "position": np.cumsum(present, axis=1)[present]}  # type: ignore[dict-item]
        parts.append(lists.take(np.nonzero(present)[0]).assign(**values))
    events = pd.concat(parts, ignore_index=True)
    return as_text(events, *studied)


def _fitted(array: NDArray[Any], shape: tuple[int, ...], gap: Any) -> NDArray[Any]:
    """Return the array cut or padded to the width of `shape`."""
    fitted = np.full(shape, gap, array.dtype)
    fitted[:, : array.shape[1]] = array[:, : shape[1]]
    return fitted


def _lengths(
    reading: Reading, recalls: NDArray[np.float64], items: NDArray[Any] | None, length: NDArray[np.float64] | None
) -> NDArray[np.int64]:
    """Return the number of words in each list: by its words, as stated, or else by the positions recalled."""
    if items is not None:
        filled = items != "" if items.dtype == object else items > 0
        if items.dtype != object and (items[:, :-1] == 0)[filled[:, 1:]].any():
            filled = items >= 0  # 0 is an item's number here, and no padding
        filled = np.cumsum(filled[:, ::-1], axis=1)[:, ::-1] > 0
        length = filled.sum(axis=1).astype(float)
    elif reading.settings.list_length:
        length = np.array(float(reading.settings.list_length))
    elif length is None:
        used = np.unique(recalls[recalls > 0])
        used = used[~np.isin(used, _INTRUSION_CODES) | np.isin(used - 1, used)]
        if not len(used) or len(used) < 0.75 * used[-1]:
            raise InputError(f"{reading.name} does not show how long the lists were. Give --list-length NUMBER.")
        length = used[-1]
        reading.notes.append(
            f"Lists are taken to have {length:g} words, the highest position recalled; --list-length corrects that."
        )
    assert length is not None
    if not ((length >= 1) & (length <= MAX_POSITION) & (length == np.round(length))).all():
        raise InputError(f"{reading.name}: every list must have from 1 to {MAX_POSITION:,} words.")
    return np.broadcast_to(np.ravel(length), len(recalls)).astype(np.int64)
