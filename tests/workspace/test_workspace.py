from pathlib import Path

import polars as pl
import pytest
import yaml

from flows.artifacts import as_text
from lendfolio.errors import InputError, SettingsError
from lendfolio.loans import Economics
from lendfolio.portfolio import choose, describe
from lendfolio.valuation.forecast import Forecast
from lendfolio.workspace.create import create
from lendfolio.workspace.opening import open_workspace
from lendfolio.workspace.params import Params, load_params, set_params
from tasks import stamp
from tests.forecasts import constant_hazard

ROOT = Path(__file__).parents[2]


@pytest.fixture
def workspace(tmp_path):
    return create(tmp_path / "work")


def test_params_yaml_has_every_setting_at_its_default():
    written, params = yaml.safe_load((ROOT / "params.yaml").read_text()), load_params(ROOT / "params.yaml")
    for name in Params.model_fields.keys() - {"format"}:
        section = getattr(params, name)
        aim = {"target_irr": 0.07} if name == "portfolio" else {}  # from Python, it is a return
        assert section == type(section)(**aim)
        assert written[name].keys() == type(section).model_fields.keys()


@pytest.mark.parametrize(
    ("edit", "target_return", "target_irr", "is_cautioned"),
    [
        ({}, None, 0.07, False),
        ({"target_return": 0.06}, 0.06, None, False),
        ({"target_irr": "8%"}, None, 0.08, False),
        ({"target_irr": "7%", "target_return": "5%"}, None, 0.07, True),
    ],
)
def test_a_new_workspace_aims_at_whichever_target_is_set(workspace, edit, target_return, target_irr, is_cautioned):
    set_params(workspace.params_file, portfolio=edit)
    no_listings = pl.Schema(dict.fromkeys(("loan_id", "expected_return", "risk", "available"), pl.Float64)).to_frame()
    forecast = Forecast(constant_hazard, Economics())
    summary = choose(no_listings, load_params(workspace.params_file).portfolio, forecast=forecast).summary
    assert (summary["target_return"], summary["target_irr"]) == (target_return, target_irr)
    assert ("target_return, 5.00%, is not used" in describe(summary)) == is_cautioned


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("  budget:", "  budjet:", "portfolio.budjet is no setting. Did you mean budget?"),
        ("\nvaluation:", "\nvaluations:", "Did you mean valuation?"),
        ("target_return: null", "target_return: 6", "Did you mean 6%?"),
        ("folds: 5", "folds: many", "model.folds should be a valid integer"),
        ("  seed: 0", "  seed: 0\n  seed: 1", "duplicate key"),
        ("as_of: null", "as_of: 2020-13-45", "not valid YAML"),
        ('"0 7 * * *"', "daily", "is no cron schedule"),
        ("timezone: UTC", "timezone: Mars", "is no time zone"),
        ("dask_scheduler: null", "dask_scheduler: somewhere", "operations.dask_scheduler"),
        ("format: 2", "format: 99", "from a later release"),
    ],
)
def test_a_bad_setting_is_named(workspace, old, new, message):
    path = workspace.root / "params.yaml"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(SettingsError) as error:
        open_workspace(workspace.raw)
    assert message in str(error.value)


def test_init_keeps_comments_files_of_one_name_and_what_was_there(tmp_path):
    books = [tmp_path / year / "loans.csv" for year in ("2023", "2024")]
    for book in books:
        book.parent.mkdir()
        book.write_text(book.parent.name)
    (tmp_path / ".gitignore").write_text("secrets")
    workspace = create(tmp_path, {"loans": books}, history={"as_of": "2020-01-01"})
    assert sorted(path.read_text() for path in workspace.inputs("loans")) == ["2023", "2024"]
    assert str(workspace.params.history.as_of) == "2020-01-01"
    assert "# rewind the book to this date" in (tmp_path / "params.yaml").read_text()
    assert (tmp_path / ".gitignore").read_text().startswith("secrets\n")
    with pytest.raises(SettingsError, match="already has"):
        create(tmp_path)


def test_the_simulated_marketplace_stands_in_until_there_is_a_book(workspace):
    stamp.run(workspace)
    assert all(workspace.inputs(kind) for kind in ("loans", "listings", "bids"))
    (workspace.raw / "listings/today.csv").touch()
    with pytest.raises(InputError, match="no history"):
        stamp.run(workspace)
    for name in ("book.csv", ".DS_Store", "~$book.xlsx"):
        (workspace.raw / "loans" / name).touch()
    names = [[path.name for path in workspace.inputs(kind)] for kind in ("loans", "listings", "bids")]
    assert names == [["book.csv"], ["today.csv"], []]


def test_a_clone_that_has_not_pulled_is_not_given_simulated_loans(workspace):
    workspace.raw_pointer.touch()
    with pytest.raises(InputError, match="dvc pull"):
        stamp.run(workspace)


def test_text_stays_text_in_an_artifact():
    assert as_text("<b>|[x](http://a)\n") == r"\<b\>\|\[x\](http\://a)"
