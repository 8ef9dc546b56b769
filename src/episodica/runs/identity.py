"""When two invocations are the same run, and when two tasks are the same task."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from episodica.compiled import processor
from episodica.runs.fingerprints import fingerprint
from episodica.runs.provenance import TABLE, code_version, library_versions
from episodica.runs.work import Task
from episodica.settings import Settings, flatten, values_in


class Identity:
    """A study, its input, and its settings but for those that may change. `known` files count by their checksums."""

    def __init__(
        self,
        study: str,
        settings: Settings,
        inputs: list[dict[str, str]],
        known: Container[Path],
        extendable: Sequence[str],
        growing: Sequence[str],
        open_to_more: Sequence[Path] | None = None,
    ) -> None:
        self.study, self.inputs = study, inputs
        dump = settings.__pydantic_serializer__.to_python  # model_dump takes a fallback only from pydantic 2.11
        self.dump = dump(settings, mode="json", by_alias=False, fallback=_name_of, warnings=False)
        self._settings, self._known, self._extendable, self._growing = settings, known, extendable, growing
        unsaid = _unsaid(values_in(settings), known)
        self._open, self._free = open_to_more is not None, set(map(str, open_to_more or ()))
        same = [study, self._fixed(self.dump)] if self._open else self.digest()
        self._key = fingerprint([same, unsaid, code_version(), library_versions(), processor()])

    def digest(self) -> str:
        """Return a digest that holds which file has which content, and is the same wherever they all are moved to."""
        files = {entry["path"]: entry["sha256"] for entry in self.inputs}
        settings = {name: files.get(str(value), value) for name, value in self._fixed(self.dump).items()}
        paths = [Path(entry["path"]).absolute().parts for entry in self.inputs if entry["path"] != TABLE]
        shared = len(os.path.commonprefix(paths))  # noqa: RUF071  (it compares the parts)
        tables = [entry["sha256"] for entry in self.inputs if entry["path"] == TABLE]
        named = sorted((Path(path).absolute().parts[shared:], files[path]) for path in files.keys() - {TABLE})
        return fingerprint(json.dumps([self.study, settings, named, tables], sort_keys=True))

    def difference(self, record: Mapping[str, Any]) -> str | None:
        """Return in words how the run in `record` differs from this one, if it does."""
        if record["study"] != self.study:
            return f"another study ({record['study']})"
        there, here = self._fixed(record["settings"]), self._fixed(self.dump)
        files = {entry["path"] for entry in self.inputs}  # these count by content, from whichever folder they are named
        changed = [name for name in here | there if there.get(name) != here.get(name)]
        grown = [name for name in changed if self._has_grown(name, there.get(name), here.get(name))]
        changes = [
            f"{name} was {json.dumps(there.get(name))[:60]} and is now {json.dumps(here.get(name))[:60]}"
            for name in changed
            if name not in grown and str(here.get(name)) not in files
        ]
        if changes:
            return f"other settings ({'; '.join(changes[:3])})"
        before = [entry for entry in record["inputs"] if "read_by" not in entry and entry["path"] not in self._free]
        was, contents = (
            {entry["path"]: entry["sha256"] for entry in before if entry["path"] != TABLE},
            _contents(before),
        )
        for entry in self.inputs:
            if was.get(entry["path"], entry["sha256"]) != entry["sha256"]:
                return f"other input ({entry['path']} is new or has changed)"
        new, gone = _contents(self.inputs) - contents, contents - _contents(self.inputs)
        if new and not (grown or self._open):
            first = next(entry["path"] for entry in reversed(self.inputs) if entry["sha256"] in new)
            return f"other input ({first} is new or has changed)"
        return "other input (a file is no longer given)" if gone else None

    def keyed(self, function: Callable[..., Any], tasks: Mapping[Any, Any]) -> Iterator[Task]:
        """Yield each task with a key that changes whenever its result might."""
        base = self._key + fingerprint(function, known=self._known)
        stand_in = {id(self._settings): "settings"}  # already in the key, and without the extendable ones
        digests = dict(stand_in)
        for name, given in tasks.items():
            arguments = given if type(given) is tuple else (given,)
            for argument in arguments:
                if id(argument) not in digests:  # tasks often share a large argument
                    digests[id(argument)] = fingerprint(argument, stand_in, self._known)
            parts = " ".join([base, fingerprint(name), *(digests[id(argument)] for argument in arguments)])
            yield Task(name, hashlib.sha256(parts.encode()).hexdigest()[:40], arguments)

    def _fixed(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in flatten(settings).items() if not _among(name, self._extendable)}

    def _has_grown(self, name: str, old: Any, new: Any) -> bool:
        lists = isinstance(old, list) and isinstance(new, list)
        return lists and _among(name, self._growing) and all(item in new for item in old)


def _among(name: str, groups: Sequence[str]) -> bool:
    return any(name == group or name.startswith(f"{group}.") for group in groups)


def _contents(inputs: Iterable[Mapping[str, str]]) -> Counter[str]:
    return Counter(entry["sha256"] for entry in inputs)


def _name_of(value: object) -> str:
    """Return what stands in run.json for a setting that is not data, such as a user's function."""
    return f"{getattr(value, '__name__', type(value).__name__)} ({fingerprint(value).partition('-')[0][:12]})"


def _unsaid(values: Iterable[Any], inputs: Container[Path]) -> list[str]:
    """Return digests of what a dump of settings lacks: their code, and the state of files that are not `inputs`."""
    found = {}
    for value in values:
        if not (isinstance(value, str | int | float | None) or (isinstance(value, Path) and value in inputs)):
            value = type(value) if isinstance(value, Settings) else value
            found[id(value)] = value
    return sorted({fingerprint(value, known=inputs) for value in found.values()})
