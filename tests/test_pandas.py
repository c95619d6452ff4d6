"""Each function that docs/python.md documents gives for pandas tables just what it gives for polars."""

import ast
import io
import re
from datetime import date
from pathlib import Path

import numpy as np
import pandas
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from lendfolio import Bundle, DefaultModel
from lendfolio.account import account, owned_from
from lendfolio.errors import InputError
from lendfolio.loans import observe
from lendfolio.monitoring import drift, judge, performance
from lendfolio.portfolio import PortfolioSettings, best_return, choose, frontier, outlook
from lendfolio.settings.history import HistorySettings
from lendfolio.simulator import Marketplace
from lendfolio.studies import EveryLoan, backtest
from tests.manual import blocks

PAGE = Path(__file__).parents[1] / "docs/python.md"
MARKET = Marketplace(loans=1500, listings=60, months=40, investors=20, bids_per_loan=2)
TAKE_NO_TABLE = {
    *("Marketplace", "write_marketplace", "read_loans", "PortfolioSettings", "HistorySettings", "describe", "launch"),
    *("save", "load", "hazards"),
}
FORMS = {
    "polars": lambda table: table,
    "to_pandas": lambda table: table.to_pandas(),
    "nullable, categorical and indexed": lambda table: indexed(table.to_pandas().convert_dtypes()),
    "read_csv": lambda table: pandas.read_csv(
        io.StringIO(table.drop("flag_codes", strict=False).write_csv()), float_precision="round_trip"
    ),
}


def indexed(table):
    table = table.astype({name: "category" for name in ("grade", "state") if name in table})
    return table.set_index("loan_id") if "loan_id" in table else table


class InForm(EveryLoan):
    def __init__(self, form):
        object.__setattr__(self, "form", form)

    def learn(self, view):
        return lambda now: self.form(now.listings.select("loan_id", mine=1.0))

    def buy(self, scores, settings, owned):
        return self.form(super().buy(scores, settings, owned))


def walk(form, quick):
    loans, listings, bids = MARKET.book(), MARKET.open_listings(), MARKET.bids()
    bundle = Bundle.fit(form(loans), form(listings), form(bids), HistorySettings(as_of="2024-01-01"), quick)
    model, forecast = DefaultModel(**dict(quick)).fit(form(loans)), bundle.forecast
    scores, book = bundle.score(form(listings), form(bids)), observe(form(loans))
    settings = PortfolioSettings(budget=1000, target_irr=0.03, keep_flagged=True, caps={"home_ownership": 0.5})
    stakes = book.tail(3).select("loan_id", amount=50.0)
    owned = owned_from(form(stakes), form(scores), form(book), forecast)
    chosen = choose(form(scores), settings, owned, forecast)
    assert chosen.orders.height
    return {
        "Bundle": bundle.card["validation"],
        "fit": model.validation_,
        "score": scores.select("loan_id", "pd", "expected_return", "reasons", "flags"),
        "value": bundle.value(form(listings))["irr"].to_list(),
        "DefaultModel": model.predict(form(listings)).tolist(),
        "predict_proba": model.predict_proba(form(listings)).tolist(),
        "lifetimes": np.asarray(model.lifetimes(form(listings)).hazards()).tolist(),
        "observe": book.select("loan_id", "months_paid", "default_chance", "observed_until"),
        "owned_from": owned.positions,
        "choose": chosen.orders,
        "best_return": best_return(form(scores), settings).orders,
        "frontier": frontier(form(scores), settings.without_caps(["home_ownership"])),
        "outlook": outlook(form(chosen.detailed), forecast, settings),
        "account": account(form(stakes), form(book), forecast),
        "performance": performance(bundle, form(book)),
        "drift": drift(form(bundle.reference[["pd", "purpose"]]), form(scores)),
        "judge": judge(bundle, bundle, form(book)).reason,
        "backtest": backtest(form(loans), form(bids), [InForm(form)], date(2023, 9, 1)).tables["Returns"],
    }


@pytest.fixture(scope="module")
def in_polars(quick):
    return walk(FORMS["polars"], quick)


def test_the_walk_leaves_out_nothing_that_the_page_documents(in_polars):
    code = "\n".join(blocks(PAGE, "python"))
    imports = (node for node in ast.walk(ast.parse(code)) if isinstance(node, ast.ImportFrom))
    names = {alias.name for node in imports if node.module != "pathlib" for alias in node.names}
    names |= set(re.findall(r"\b(?:[Bb]undle|model|earlier)\.(\w+)\(", code))
    assert names - TAKE_NO_TABLE <= in_polars.keys()


@pytest.mark.parametrize("form", list(FORMS)[1:])
def test_every_documented_function_takes_pandas(in_polars, quick, form):
    for name, result in walk(FORMS[form], quick).items():
        if isinstance(result, pl.DataFrame):
            assert_frame_equal(result, in_polars[name])
            assert len(result.to_pandas()) == result.height
        else:
            assert result == in_polars[name], name


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.assign(issue_date="Dec-2011"), "issue_date should hold dates, such as 2024-01-31"),
        (lambda table: table.assign(issue_date=20111201), "issue_date should hold dates"),
        (lambda table: table.assign(term_months=[36, 36.5]), "term_months should hold whole numbers, but row 2"),
        (lambda table: table.assign(amount=[1000, "lots"]), "amount should hold numbers, but row 2 has 'lots'"),
        (lambda table: table[["amount", "amount"]], "two columns named amount"),
        (lambda table: table.drop(columns=["recoveries", "status"]), "lack the standard columns status, recoveries"),
        (lambda table: table["amount"], "not a Series"),
    ],
)
def test_a_table_that_cannot_be_read_is_explained(change, message):
    with pytest.raises(InputError, match=message):
        observe(change(MARKET.book().head(2).to_pandas()))
