"""The manual builds, its code runs and does what it says, and its commands and settings files are valid."""

import re
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from cyclopts import CycloptsError, MissingArgumentError

import episodica
from episodica.cli import build_app
from episodica.settings import resolve
from episodica.studies import all_studies, find_study
from episodica.studies.fit.settings import FitSettings

ROOT = Path(__file__).parents[2]
PAGES = sorted(path.relative_to(ROOT).as_posix() for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)


@pytest.fixture
def run_page(tmp_path, monkeypatch):
    """Return a function that runs a page's Python blocks as one script in tmp_path, and gives its variables."""
    monkeypatch.chdir(tmp_path)

    def run(page):
        names = {"__name__": "__main__"}
        exec("\n".join(blocks(f"docs/{page}", "python")), names)
        return names

    return run


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    pytest.importorskip("mkdocs")
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", folder]
    built = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    return folder


SEARCHER = """<script>onload = () => {
  const links = () => [...found.querySelectorAll("a")].map((link) => link.getAttribute("href"));
  const seen = [links()];
  for (box.value of ["MODELS.draws", "a:b ^ <img src=x> ~"]) box.oninput(), seen.push(links());
  console.log("SEEN" + encodeURIComponent(JSON.stringify([...seen, found.textContent])));
}</script></body>"""


def test_search_takes_options_and_signs_as_typed_and_works_from_disk(browse, site):
    (page := site / "driven.html").write_text((site / "search.html").read_text("utf-8").replace("</body>", SEARCHER))
    option, setting, signs, message = browse(f"{page.as_uri()}?q=--models")
    assert "reference/commands.html#fit" in option and "reference/settings.html#decode" in setting
    assert (signs, message) == ([], "No results found")


def test_the_site_builds_without_warnings_and_fetches_nothing(site):
    expected = {
        "commands": ["synth ieeg", "--no-feedback", "--scheduler"],
        "settings": ["models.draws", "context_overlap"],
        "network": ["inhibition.gi", "minus_q1"],
        "api": ["run_teach", "load_results"],
        "emergent-names": ["Inhib.Layer.Gi"],
    }
    for page, names in expected.items():
        html = (site / f"reference/{page}.html").read_text("utf-8")
        assert [name for name in names if name not in html] == []
    for page in site.rglob("*.html"):
        assert not re.search(r'<(script|link|img)[^>]*"(https?:)?//', page.read_text("utf-8"))


def test_the_simulation_tutorial(run_page):
    names = run_page("tutorials/simulate.md")
    means = names["results"]["means"].set_index(["delay", "test"])["dprime"].unstack()
    assert means.loc["wake", "without CA3"] < 0.4
    assert (means.loc["sleep"] > means.loc["wake"] + 0.2).all()
    assert (means["intact"] > means["without CA3"] + 0.5).all()

    (design,) = blocks("docs/tutorials/simulate.md", "toml")
    Path("protection.toml").write_text(design, "utf-8")
    assert find_study("experiment").resolve("protection.toml").stages == tuple(names["stages"])


def test_the_tutorial_that_ports_a_model(cli):
    page = "docs/tutorials/port.md"
    for name, text in zip(("things.csv", "things.toml", "feedback.toml"), blocks(page, "(?:csv|toml)"), strict=True):
        Path(name).write_text(text, "utf-8")
    for line in "".join(blocks(page, "sh")).splitlines():
        assert cli(*shlex.split(line)[1:], *["--scheduler", "inline"]).status == 0
    things, swept = (episodica.load_results(f"results/{name}") for name in ("things", "feedback"))
    assert things["means"].query("test == 'after'")["correct"].min() > 0.9
    r = things["similarity"].groupby(["stage", "comparison"])["r"].mean().unstack()
    lead = r["same kind"] - r["other kind"]
    assert abs(lead["before"]) < 0.1 < lead["after"]
    alike = (
        swept["sweep"].query("stage == 'after'").groupby(["changes.PropertiesToHidden.relative_scale", "comparison"])
    )
    lead = alike["r"].mean().unstack().diff(axis="columns")["same kind"]
    assert abs(lead[0]) < 0.1 < lead[0.5] < lead[1]


def test_the_page_on_circuits(run_page):
    assert run_page("circuits.md")["results"]["scores"]["response"].tolist() == ["garden", "kitchen"] * 2


def test_the_fitting_tutorial(run_page, cli):
    for line in "".join(blocks("docs/tutorials/fit.md", "sh")).splitlines():
        assert cli(*shlex.split(line)[1:]).status == 0
    names = run_page("tutorials/fit.md")
    assert names["results"]["fits"]["loglik"].equals(episodica.load_results("results")["fits"]["loglik"])
    assert names["compared"]["comparison"].set_index("model")["summed_aic"].idxmin() == "5"
    assert (names["plan"]["parameter_recovery"].query("parameter == 'b'")["r"] < 0.6).all()


def test_the_cmr_tutorial(run_page, cli):
    for line in "".join(blocks("docs/tutorials/cmr.md", "sh")).splitlines():
        assert cli(*shlex.split(line)[1:]).status == 0
    names = run_page("tutorials/cmr.md")
    assert names["results"]["comparison"].set_index("model")["summed_aic"].idxmin() == "cmr-category"
    assert abs(names["factor"] - 0.5) < 0.05
    (test,) = names["tied"]["slope_tests"].itertuples()
    assert abs(test.slope - 0.15) < 0.06 and test.p < 0.01


def test_the_decoding_tutorial(run_page):
    pytest.importorskip("edfio")
    names = run_page("tutorials/decode.md")
    results = names["results"]
    series = results["reinstatement"].query("folds == 'list'")
    context = series.query("model == 'context'").groupby(["network", "time_ms"])["auc"].mean()
    assert -600 <= context["PM"].idxmax() <= -400
    assert context["PM"].max() > 0.57
    assert abs(context["AT"].loc[-600:-400].mean() - 0.5) < 0.04
    content = series.query("model == 'content'").groupby("network")["auc"].mean()
    assert content["AT"] > content["PM"] > 0.5
    assert (results["encoding"].groupby(["network", "model", "folds"])["auc"].mean() > 0.52).all()
    tests = set(results["group"]["test"])
    assert {"encoding_vs_baseline", "reinstatement_difference", "connectivity", "mixed_sites_recall"} <= tests
    report = (results.out / "report.html").read_text("utf-8")
    assert "one-hot" in report
    assert "synthetic" in report
    figures = "behaviour connectivity coverage distance electrodes encoding examples quality reinstatement"
    assert sorted(path.stem for path in (results.out / "figures").glob("*.svg")) == figures.split()
    assert abs(names["memory"]["encoding"]["auc"].mean() - 0.5) < 0.1
    assert names["tables"]["encoding"].query("model == 'content'")["auc"].min() > 0.9


def test_the_page_on_targets(run_page):
    assert "above chance from 300 to 390 ms" in run_page("targets.md")["results"].summary


def test_the_engine_page(run_page):
    names = run_page("engine.md")
    recalled = names["seen"]["Output/act"].sel(cycle=75).to_numpy() > 0.5
    targets = names["patterns"][1]
    assert recalled[targets].mean() > 0.8 > 0.1 > recalled[~targets].mean()


def test_the_emergent_page(run_page):
    assert run_page("emergent.md")["network"].state("Hidden", "act_m").max() > 0.1


def test_the_architecture_page(run_page):
    names = run_page("architecture.md")
    assert names["changed"] and set(names["changed"]) <= set(names["doze"].learning)
    assert (names["more"].reused, names["more"].computed) == (4, 2)
    assert "Guessing was right" in Path("results/guess/report.html").read_text("utf-8")


def commands_in(text):
    """Yield each command's words, and whether it is a whole line rather than a mention in a sentence."""
    for line in re.findall(r"(?:^|&& )(?:\S*/)?episodica (.*)", text.replace("\\\n", " "), re.MULTILINE):
        yield shlex.split(line.partition(" && ")[0], comments=True), True
    for mention in re.findall(r"`episodica ([a-z][^`]*)`", text):
        yield shlex.split(re.sub(r"--\S+\s[A-Z]+\b", "", mention)), False  # as in --seed SEED


class SettingsAreValid(Exception):
    pass


@pytest.fixture
def check_commands(monkeypatch, tmp_path):
    """Return a function that parses the commands in a text, and checks the settings that they would give a study."""
    monkeypatch.chdir(tmp_path)

    def check_settings(study, *arguments):
        # Their files hold required settings.
        if study.name not in ("sweep", "experiment") and not (study.name == "calibrate" and arguments[1]):
            study.resolve(None, **arguments[-1])
        raise SettingsAreValid

    monkeypatch.setattr(episodica.Study, "_run", check_settings)

    def check(text):
        commands = list(commands_in(text))
        for words, whole in commands:
            with suppress(SettingsAreValid, *[] if whole else [MissingArgumentError]):
                command, bound, _ = build_app(words).parse_args(words, exit_on_error=False)
                if "common" in bound.signature.parameters:
                    command(*bound.args, **bound.kwargs)
        return len(commands)

    return check


@pytest.mark.parametrize("page", [page for page in PAGES if any(commands_in((ROOT / page).read_text("utf-8")))])
def test_commands_are_valid(check_commands, page):
    assert check_commands((ROOT / page).read_text("utf-8"))


def test_the_examples_in_help_are_valid(check_commands):
    examples = [f"episodica {study.command} {study.example}" for study in all_studies().values()]
    assert check_commands("\n".join(examples)) == 17


@pytest.mark.parametrize("line", ["teach --rnus 2", "teach --set size=tiny", "fit", "synth recal"])
def test_a_wrong_command_would_be_noticed(check_commands, line):
    with pytest.raises((episodica.InputError, CycloptsError)):
        check_commands(f"episodica {line}")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if page.startswith("docs/") and blocks(page, "toml") and "port" not in page]
)
def test_settings_files_are_valid(tmp_path, page):
    for block in blocks(page, "toml"):
        if "[slurm]" in block:
            pytest.importorskip("dask_jobqueue")
        (tmp_path / "settings.toml").write_text(block, "utf-8")
        assert episodica.check(tmp_path / "settings.toml")


def test_the_forgetting_model_of_the_fitting_page(run_page):
    names = run_page("models.md")
    for name, planted in {"learned": 0.9, "rate": 0.3}.items():
        low, high = names["limits"][name]
        assert planted - 0.15 < low < names["best"].parameters[name] < high < planted + 0.15
    assert 0 < names["best"].loglik - names["held_out"] < 8


def test_the_custom_model_of_the_fitting_page(tmp_path):
    (tmp_path / "lab.toml").write_text(next(b for b in blocks("docs/models.md", "toml") if "leaky" in b), "utf-8")
    assert resolve(FitSettings, tmp_path / "lab.toml").chosen_models()[-1].free == ["alpha", "leak", "k", "b"]


def test_the_page_on_looking_inside_finds_a_pair_alike_in_ca1(run_page):
    matrix = run_page("inside.md")["matrix"]
    assert matrix[0, 1] > matrix[0, 2:].mean() + 0.2
