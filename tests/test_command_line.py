import subprocess
import sys

import pytest

import episodica
from episodica import cli as command_line
from episodica.studies import STUDIES, find_study

COMMANDS = [command.split() for command in command_line.commands()]


def test_help_imports_nothing_heavy():
    script = "import sys, episodica.cli; episodica.cli.run(['--help']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "sweep" in loaded and not {"numpy", "pandas", "pydantic", "numba", "matplotlib"} & set(loaded)


def test_no_command_loads_a_numerical_library_for_its_help():
    script = f"import sys, episodica.cli as c; [c.run([*words, '--help']) for words in {COMMANDS}]; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "episodica.studies.teach.settings" in loaded
    assert not {"numpy", "pandas", "scipy", "numba", "xarray", "matplotlib"} & set(loaded)


def test_check_loads_no_library_that_it_can_do_without(shared):
    folder = shared("data/catfr")
    script = (
        "import sys, episodica.cli as c; c.run(['check', sys.argv[1], '--subjects', 'R1111M']); print(*sys.modules)"
    )
    said = subprocess.run([sys.executable, "-c", script, folder], capture_output=True, text=True, check=True).stdout
    assert "Found: 1 patients" in said and "Recalls: " in said
    assert not {"scipy", "numba", "matplotlib", "mne", "nibabel", "xarray", "rich", "jinja2", "bs4"} & set(said.split())


def test_recall_and_fit_load_no_library_that_they_can_do_without():
    script = """
import sys, episodica.studies.fit.work, episodica.studies.recall.work
from episodica.stats.mixed import fit_mixed
from mixedlm.datasets import load_sleepstudy
print(fit_mixed("Reaction ~ Days + (Days | Subject)", load_sleepstudy(), satterthwaite=True).terms["df"].round().max())
print(*sys.modules)"""
    df, *loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert df == "17.0"
    assert not {"scipy.stats", "mne", "xarray", "rich", "episodica.leabra.network"} & set(loaded)


@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
def test_each_help_has_an_example(cli, command):
    shown = cli(*command, "--help")
    assert shown.status == 0 and "Example" in shown.out


@pytest.mark.parametrize("study", STUDIES)
def test_each_study_has_a_function_and_described_settings(study):
    assert callable(getattr(episodica, f"run_{study}"))
    assert [
        name for name, field in find_study(study).settings_class.model_fields.items() if not field.description
    ] == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("taech", 'Did you mean "teach"?'),
        ("synth recal", 'Did you mean "recall"?'),
        ("sweep --worker 2", "--worker"),
        ("sweep --workers two", "two"),
        ("sweep absent.toml", "there is no file absent.toml"),
        ("sweep --set samples", "KEY=VALUE"),
        ("sweep --set out=x", "Give it as --out"),
        ("check absent.csv", "there is no file or folder"),
        ("check .", "holds no"),
        ("sweep", "give the sweep's file"),
        ("teach settings.toml", "goes after --config"),
        ("teach --config .", "is a folder"),
        ("view .", "is a folder"),
        ("view --patterns table.tsv", "only to a saved network"),
        ("fit . --rating-range 0-100", "rating_range: has too few values"),
        ("calibrate . --rating-range 3,3", "two different ratings"),
        ("simulate associates . --columns cue", "--columns takes pairs"),
    ],
)
def test_a_mistake_gets_one_message_and_status_2(cli, tmp_path, arguments, message):
    shown = cli(*arguments.split())
    assert shown.status == 2 and shown.err.startswith("error: ") and message in shown.err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [(KeyboardInterrupt, 130, "stopped"), (MemoryError, 1, "out of memory"), (KeyError, 1, "a fault in Episodica")],
)
def test_nothing_gives_a_traceback(cli, monkeypatch, error, status, message):
    def fail(*_, **__):
        raise error

    monkeypatch.delenv("EPISODICA_DEBUG", raising=False)
    monkeypatch.setattr("episodica.studies.Study._run", fail)
    shown = cli("sweep", "s.toml")
    assert shown.status == status and message in shown.err and "Traceback" not in shown.err


@pytest.mark.parametrize("command", ["fit", "recover", "calibrate", "simulate associates", "check"])
def test_commands_that_read_trials_have_the_options_that_its_errors_name(cli, command):
    shown = cli(*command.split(), "--help").out
    assert all(option in shown for option in ("--columns", "--rating-range", "--feedback"))


def test_synth_and_check_write_a_report_too(cli, tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    cli("synth", "recall", "--subjects", 1, "--lists", 2, "--out", "~/lists")
    assert "No person took part" in (tmp_path / "lists/report.html").read_text("utf-8")
    table = tmp_path / "lists/recall.csv"
    table.write_text(table.read_text().replace("subject", "Who", 1))
    assert cli("check", "~/lists/recall.csv", "--columns", "subject=Who", "--out", "~/found").status == 0
    assert episodica.load_results("~/found")["findings"]["finding"].str.contains("4 lists of 12 words").any()
