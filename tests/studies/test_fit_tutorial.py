import re
import shlex
from pathlib import Path

from episodica import load_results
from episodica.associates import Model
from episodica.associates.settings import FitSettings
from episodica.settings import resolve

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


def test_the_tutorial_runs_and_says_what_happens(cli):
    for line in "".join(blocks("tutorials/fit.md", "sh")).splitlines():
        assert cli(*shlex.split(line)[1:]).status == 0
    names = {}
    exec("\n".join(blocks("tutorials/fit.md", "python")), names)

    assert names["results"]["fits"]["loglik"].equals(load_results("results")["fits"]["loglik"])
    assert names["compared"]["comparison"].set_index("model")["summed_aic"].idxmin() == "5"
    assert (names["plan"]["parameter_recovery"].query("parameter == 'b'")["r"] < 0.6).all()


def test_the_settings_files_of_the_look_up_page_are_valid(tmp_path):
    (tmp_path / "lab.toml").write_text("\n".join(blocks("fit.md", "toml")), encoding="utf-8")
    last = resolve(FitSettings, tmp_path / "lab.toml").chosen_models()[-1]
    assert isinstance(last, Model)
    assert last.free == ["alpha", "leak", "k", "b"]
