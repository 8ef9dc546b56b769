"""What the reports of fitted models share."""

from episodica.fitting.pooling import CHAINS, DRAWS, SETTLED
from episodica.report.page import Page, Tables


def pooled_section(page: Page, tables: Tables, effort: int = 1) -> None:
    """Add the groups' means and their differences, and their method, if the fits were pooled."""
    if "group_means" not in tables:
        return
    means, differences = tables["group_means"], tables["group_differences"]
    page.section("Pooled estimates", "Each person's pooled values are in pooled_fits.csv.")
    page.methods += (
        " Each group's distribution of parameters was then estimated together with its people's values. A parameter "
        "was taken to be normal on the probit scale of its bounds, with a uniform prior on the group's mean and a "
        f"half-normal one on its spread. {CHAINS} Markov chains gave {DRAWS * effort:,} draws each. Models were "
        "compared on the independent fits."
    )
    if unsettled := int((means["r_hat"] > SETTLED).sum()):
        page.note(f"The chains disagree on {unsettled} of {len(means)} means (R-hat above {SETTLED}). Raise effort.")
    page.table(means, "Group means with 95% credible intervals, and the SD between people.", max_rows=80)
    if len(differences):
        caption = "Differences between means. p is twice the share of draws on the other side of zero, uncorrected."
        page.table(differences, caption, max_rows=80)
