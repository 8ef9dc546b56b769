import pickle
from pathlib import Path
from typing import Annotated, Literal

import pytest
from pydantic import Field

from episodica import InputError
from episodica.settings import Settings, resolve
from episodica.settings.files import parse_assignments


class Xcal(Settings):
    kind: Literal["xcal"] = "xcal"
    rate: float = Field(0.1, gt=0)
    momentum: float = 1.0


class Chl(Settings):
    kind: Literal["chl"] = "chl"


class Layer(Settings):
    name: str
    rule: Annotated[Xcal | Chl, Field(discriminator="kind")] = Xcal()

    def __init__(self, name, **fields):
        super().__init__(name=name, **fields)


class Study(Settings):
    runs: int = 20
    size: Literal["small", "very-large"] = "small"
    models: tuple[Literal["1", "2", "10p"], ...] = ("1",)
    layers: tuple[Layer, ...] = ()
    rule: Xcal | Chl = Xcal(momentum=0.5)
    max_rate: float | None = None


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"rnus": 1}, 'rnus: there is no setting "rnus". Did you mean "runs"?'),
        ({"size": "smal"}, 'size: there is no choice "smal". Did you mean "small"?'),
        ({"runs": True}, "runs: should be a number, but is True."),
        ({"max_rate": float("nan")}, "max_rate: should be a finite number, but is nan."),
        ({"layers": [{}]}, "layers[0].name: is needed, but was not given."),
        ({"layers": [{"name": "a", "rule": {"kind": "xcl"}}]}, 'layers[0].rule.kind: there is no kind "xcl". Did'),
        ({"layers": [{"name": "a", "rule": {"kind": "xcal", "rate": 0}}]}, "layers[0].rule.rate: should be greater"),
    ],
)
def test_an_error_gives_the_path_and_the_remedy(given, message):
    for build in (lambda: Study(**given), lambda: Study.model_validate(given), lambda: Study().replace(**given)):
        with pytest.raises(InputError) as caught:
            build()
        assert str(pickle.loads(pickle.dumps(caught.value))).startswith(message)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_people_type_it(tmp_path, encoding):
    text = '# café\rRuns = "3"\r\nsize =\xa0"Very large"\nmodels = [2, "10P"]\nmax-rate = 1\n[rule]\nrate = 0.2'
    (tmp_path / "s.toml").write_bytes(text.encode(encoding))
    rule = Xcal(rate=0.2, momentum=0.5)  # the momentum is the field's default, not the class's
    expected = Study(runs=3, size="very-large", models=("2", "10p"), max_rate=1, rule=rule)
    assert resolve(Study, tmp_path / "s.toml") == expected


def test_overrides_win_and_only_a_files_mistakes_name_the_file(tmp_path):
    path = tmp_path / "s.toml"
    path.write_text("runs = 3\nmax-rate = 1\n[rule]\nrate = 0.2")
    overrides = parse_assignments(["rule.momentum=0", "models=1, 2", "max_rate=2"])
    expected = Study(runs=3, models=("1", "2"), max_rate=2, rule=Xcal(rate=0.2, momentum=0))
    assert resolve(Study, path, runs=None, **overrides) == expected
    assert resolve(Study, expected, rule={"kind": "chl"}).rule == Chl()
    with pytest.raises(InputError, match=r"^runs: should be a valid integer"):
        resolve(Study, path, runs="many")
    path.write_text("runs = 1.5")
    with pytest.raises(InputError, match=r"s\.toml, runs: should be a valid integer"):
        resolve(Study, path)
    path.write_text("a." * 200 + "b = 1")
    with pytest.raises(InputError, match="nested more than"):
        resolve(Study, path)
    path.write_text("size = small")
    with pytest.raises(InputError, match=r"not valid TOML.*line 1"):
        resolve(Study, path)


class Source(Settings):
    table: Path | None = None
    model: str | Path = "one-hot"


class Sources(Source):
    title: str = ""
    more: tuple[Path, ...] = ()
    by_site: dict[str, Path] = {}
    groups: tuple[Source, ...] = ()


def test_every_path_in_a_file_is_relative_to_that_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (sub := Path("sub")).mkdir()
    for name in ("sub/beside.vec", "here.vec"):
        Path(name).touch()
    (sub / "s.toml").write_text(
        'Table = "a.csv"\ntitle = "a.csv"\nmore = "b.csv, ~/c.csv"\nby_site.x = "../d.csv"\nmodel = "lab/encoder"\n'
        f'groups = [{{table = "{tmp_path.as_posix()}/e.csv", model = "beside.vec"}}, {{model = "here.vec"}}]'
    )
    found = resolve(Sources, "sub/s.toml")
    assert (found.table, found.title, found.model) == (sub / "a.csv", "a.csv", "lab/encoder")
    assert (found.more, found.by_site) == ((sub / "b.csv", Path.home() / "c.csv"), {"x": sub / "../d.csv"})
    assert found.groups == (Source(table=tmp_path / "e.csv", model=sub / "beside.vec"), Source(model=sub / "here.vec"))
    assert found.replace(title="again").table == resolve(Sources, found).table == sub / "a.csv"
    assert resolve(Sources, "sub/s.toml", **parse_assignments(["table=a.csv"])).table == Path("a.csv")
