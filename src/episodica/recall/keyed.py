"""Free recall from a table of responses and a separate key of the study lists."""

import pandas as pd

from episodica.errors import InputError, unknown_name
from episodica.recall.cell_words import phrases_among, recalled_words, studied_words
from episodica.recall.exclusions import Exclusion
from episodica.recall.headers import (
    Header,
    Reading,
    find_header,
    read_known,
    require_filled,
    with_list_numbers,
    with_people,
)
from episodica.recall.scoring import LIST_KEY
from episodica.tables import as_text, row_error
from episodica.typed import fold_label


def read_keyed(reading: Reading, header: Header) -> pd.DataFrame:
    """Return the events. Unless the key names people, each studied the lists for which they have a row."""
    path = reading.settings.key
    if path is None:
        raise InputError(f"{reading.name} holds responses but no study lists. Give those with --key FILE.")
    key_header = find_header(path, reading.settings.columns_of("key"))
    key = read_known(path, _as_key(key_header), ["item"], [*LIST_KEY, "position", "category"])
    require_filled(key, [*LIST_KEY, "position", "item"], str(path))
    known = {"response": header.known.get("item", "response")} | header.known
    known |= {"position": known["output_position"]} if "output_position" in known else {}
    known |= {"list": known["trial"]} if "trial" in known and "list" in key and "list" not in known else {}
    said = read_known(
        reading.source, Header(header.cells, known), ["response"], [*LIST_KEY, "position", "response_time"]
    )
    said = with_people(said, reading)
    if "list" not in said and "list" in key and key["list"].map(fold_label).nunique() > 1:
        raise InputError(f"{reading.name} does not say which list a response is for. Add --columns list=HEADER.")
    said["list"] = said.get("list", key["list"].iloc[0] if "list" in key else "1")
    require_filled(said, ["list"], reading.name)

    shared = [name for name in LIST_KEY if name in key and (name != "session" or (said["session"] != "").any())]
    key = _key_words(key.assign(link=_link(key, shared)), str(path))
    said = said.assign(link=_link(said, shared))
    if (stray := ~said["link"].isin(key["link"])).any():
        wrong = unknown_name(" and ".join(shared), said["link"][stray].iloc[0], key["link"].unique()[:30])
        raise row_error(reading.name, said.index[stray], f"in {path}, {wrong}")
    of_list = [name for name in said.columns if name not in ("response", "position", "response_time")]
    if "list" in key:
        said["list"] = said["link"].map(key.groupby("link")["list"].first())
    lists = _constant(said[of_list], [*LIST_KEY, "link"])
    lists = _with_silent_lists(lists, key, shared, reading)
    words = lists.drop(columns=key.columns.difference([*LIST_KEY, "link"]), errors="ignore").merge(
        key.drop(columns=LIST_KEY, errors="ignore"), on="link"
    )
    events = pd.concat([words.assign(trial_type="study"), _responses(said, key, reading)], ignore_index=True)
    return with_list_numbers(events.drop(columns="link").astype({"position": "int64"}), reading.name)


def _as_key(header: Header) -> Header:
    known = header.known
    stand_ins = {"item": known.get("target") or known.get("response")}
    return Header(header.cells, {name: own for name, own in stand_ins.items() if own} | known)


def _link(table: pd.DataFrame, names: list[str]) -> pd.Series:
    """Return what ties a row to its list in the other table."""
    link = pd.Series("", table.index, "str")
    for name in names:
        link += " " + table[name].map({own: fold_label(own.removeprefix("sub-")) for own in table[name].unique()})
    return link.str.strip()


def _constant(table: pd.DataFrame, key: list[str]) -> pd.DataFrame:
    """Return a row for each list, with the columns that do not vary within any."""
    lists = table.groupby(key, sort=False)
    varying = [name for name, count in lists.nunique().max().items() if count > 1]
    return lists.first().drop(columns=varying).reset_index()


def _key_words(key: pd.DataFrame, source: str) -> pd.DataFrame:
    if not key["link"].duplicated().any():  # a list in each cell
        key = key.assign(item=key["item"].map(studied_words)).explode("item").drop(columns="position", errors="ignore")
        key = as_text(key.dropna(subset="item"), "item")
    if "position" not in key:
        return key.assign(position=key.groupby("link").cumcount().to_numpy() + 1)
    if (twice := key.duplicated(["link", "position"])).any():
        remedy = "If these are several lists, name the column that tells them apart: --columns key_list=HEADER."
        raise row_error(source, key.index[twice], "this list already has a word at that position.", remedy)
    return key


def _with_silent_lists(lists: pd.DataFrame, key: pd.DataFrame, shared: list[str], reading: Reading) -> pd.DataFrame:
    """Add the lists without a response, if the key says who studied them. Else count those that most people had."""
    if "subject" in shared:
        silent = key[~key["link"].isin(lists["link"])].drop_duplicates("link")[[*shared, "link"]]
        silent = silent.assign(session=silent.get("session", ""), list=silent.get("list", "1"))
        spelling = {fold_label(own): own for own in lists["subject"].unique()}
        silent["subject"] = [spelling.get(fold_label(own), own) for own in silent["subject"]]
        of_person = _constant(lists.drop(columns=["session", "list", "link"]), ["subject"])
        lists = pd.concat([lists, silent.merge(of_person, how="left")], ignore_index=True)
        return lists.sort_values("link", key=lambda links: pd.Series(pd.Index(key["link"].unique()).get_indexer(links)))
    had = pd.crosstab(lists["subject"], lists["link"]) > 0
    lacking = (~had.loc[:, had.mean() > 0.5]).sum(axis="columns")
    reason = "no row among the responses; give it an empty one if nothing was recalled"
    reading.exclusions += [Exclusion(who, "", "lists", int(n), reason) for who, n in lacking[lacking > 0].items()]
    return lists


def _responses(said: pd.DataFrame, key: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    one_row_each = not said.duplicated(LIST_KEY).any()
    said = said.dropna(subset="response").rename(columns={"response": "item"}).assign(trial_type="recall")
    if "position" in said:
        require_filled(said, ["position"], reading.name)
        if (twice := said.duplicated([*LIST_KEY, "position"])).any():
            remedy = "If the list was recalled twice, name the column that tells when: --columns session=HEADER."
            raise row_error(reading.name, said.index[twice], "this list already has a response there.", remedy)
        return said
    if one_row_each:
        phrases = phrases_among(key["item"].unique())
        said = said.assign(item=[recalled_words(cell, phrases) for cell in said["item"]]).explode("item")
        said = as_text(said.drop(columns="response_time", errors="ignore").dropna(subset="item"), "item")
    return said.assign(position=said.groupby(LIST_KEY).cumcount().to_numpy() + 1)
