import click
import pytest
from click.testing import CliRunner

from lendfolio.cli.portfolio_options import portfolio_options
from lendfolio.errors import SettingsError
from lendfolio.portfolio import PortfolioSettings
from lendfolio.settings.options import with_options


def parse(line, base=None):
    command = click.command()(portfolio_options(lambda **options: with_options(base, options)))
    return CliRunner().invoke(command, line, standalone_mode=False, catch_exceptions=False).return_value


@pytest.mark.parametrize("typed", ["6%", "0.06", "'6 %'", "6.0%", ".06"])
def test_a_rate_may_be_a_percentage_or_a_fraction(typed):
    assert parse(f"--target-return {typed}").target_return == 0.06


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--target-return 6", r"--target-return: 6 would mean 600%. Did you mean 6%\? Write that, or 0.06"),
        ("--target-irr 1", r"Did you mean 1%\?"),
        ("--max-risk 2", r"Did you mean 2%\?"),
        ("--grade-cap G=40", r"--grade-cap: 40 would mean 4,000%"),
        ("--target-return 600%", "too large"),
        ("--target-return six", "Write it like 6% or 0.06"),
        ("--target-return nan", "finite"),
        ("--budget 0", "--budget should be greater than 0"),
        ("--budget inf", "finite"),
        ("--budget $15,000", "plain number, such as 15000"),
        ("--budget 1e12", "Raise the size of a note"),
        ("--max-per-loan 10", "below the smallest order, 25"),
        ("--objective most_return", "needs a limit"),
        ("--objective best_sharpe --max-risk 1%", "takes no max_risk"),
        ("--objective best_sharpe --target-return 5%", "no use for a target"),
        ("--objective least_shortfall --max-risk 1%", "takes no max_risk"),
        ("--cap cluster", "Write it like cluster=30%"),
        ("--cap cluster=30", "--cap: 30 would mean 3,000%"),
        ("--target-return 5% --target-irr 5%", "Give only one"),
    ],
)
def test_a_doubtful_option_gets_a_question_or_a_remedy(line, message):
    with pytest.raises(SettingsError, match=message):
        parse(line)


@pytest.mark.parametrize(
    ("line", "objective", "target_irr", "max_risk"),
    [
        ("", "least_risk", 0.07, 0.03),
        ("--target-return 5%", "least_risk", None, 0.03),
        ("--max-risk 1%", "most_return", 0.07, 0.01),
        ("--max-risk 1% --target-irr 8%", "least_risk", 0.08, 0.01),
        ("--objective best_sharpe", "best_sharpe", 0.07, None),
        ("--objective least_shortfall --target-return 5%", "least_shortfall", None, None),
    ],
)
def test_options_replace_the_way_of_asking_in_the_settings(line, objective, target_irr, max_risk):
    settings = parse(line, PortfolioSettings(target_irr=0.07, max_risk=0.03))
    assert (settings.objective, settings.target_irr, settings.max_risk) == (objective, target_irr, max_risk)


def test_caps_add_to_those_in_the_settings():
    settings = parse("--grade-cap 40% --grade-cap G=0 --term-cap 60=1", PortfolioSettings(grade_cap={"F": 0.1}))
    assert settings.group_caps == {"grade": {"f": 0.1, "*": 0.4, "g": 0}, "term_months": {"60": 1}}


def test_any_column_can_be_capped_and_a_usual_one_has_one_setting():
    base = PortfolioSettings(caps={"cluster": 0.5, "grade": {"F": 0.1}, "home_ownership": {"rent": 0.1}})
    settings = parse("--cap cluster:2=0 --cap home_ownership:RENT=20% --cap grade=40% --cap term=60=5%", base)
    assert settings.caps == {"cluster": {"*": 0.5, "2": 0}, "home_ownership": {"rent": 0.2}}
    assert (settings.grade_cap, settings.term_cap) == ({"f": 0.1, "*": 0.4}, {"60": 0.05})
    with pytest.raises(ValueError, match="grade_cap and caps both limit grade"):
        PortfolioSettings(grade_cap=0.3, caps={"grade": 0.4})


def test_a_file_of_scores_has_nothing_left_out_unasked():
    assert parse("") == PortfolioSettings(keep_flagged=True, keep_expired=True)
    assert not parse("--skip-flagged").keep_flagged
    assert parse("", PortfolioSettings()) == PortfolioSettings()


@pytest.mark.parametrize(("line", "cap"), [("", 750), ("--budget 100", 25), ("--budget 1000 --min-stake 100", 100)])
def test_the_cap_for_one_loan_is_a_twentieth_of_the_budget_and_at_least_one_order(line, cap):
    assert parse(line).loan_cap == cap
