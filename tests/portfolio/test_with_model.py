"""From a fitted model's scores to orders, and on to what the loans then paid."""

from datetime import date

import polars as pl
import pytest

import lendfolio
from lendfolio.account import Ledger, account, owned_from
from lendfolio.errors import SettingsError
from lendfolio.loans import observe
from lendfolio.portfolio import PortfolioSettings, choose, outlook
from lendfolio.reading import read_loans
from lendfolio.simulator import Marketplace
from lendfolio.valuation.forecast import Forecast

MARKET = Marketplace(loans=6000, listings=300)


def forecast_of(bundle):
    return Forecast(bundle.model.lifetimes, bundle.economics)


@pytest.fixture(scope="module")
def bundle():
    return lendfolio.Bundle.fit(MARKET.book())


def test_orders_placed_today_are_counted_tomorrow(bundle, tmp_path):
    scores, forecast, ledger = bundle.score(MARKET.open_listings()), forecast_of(bundle), Ledger(tmp_path)
    settings = PortfolioSettings(target_return=0.04, grade_cap=0.35, term_cap={60: 0.2}, purpose_cap=0.5, state_cap=0.2)
    today = choose(scores, settings, forecast=forecast)
    result = outlook(today.detailed, forecast, settings)
    assert result["expected"]["irr"] == pytest.approx(today.summary["irr"])
    assert result["recession"]["expected_return"] < result["expected"]["expected_return"]
    assert result["expected"]["risk"] == pytest.approx(today.summary["risk"], rel=0.025)

    ledger.mark(ledger.record(today.detailed, {}), "placed")
    owned = owned_from(ledger.stakes(), scores, observe(MARKET.book()), forecast)
    assert choose(scores, settings, owned).orders.is_empty()
    assert choose(scores, settings.model_copy(update={"budget": 16_000}), owned).summary["invested"] == 1000


def test_the_account_of_a_live_book_foresees_what_it_goes_on_to_pay(bundle):
    live, final = (
        account(None, observe(MARKET.book(on)), forecast_of(bundle))["total"] for on in (None, date(2031, 1, 1))
    )
    assert (final["balance"], final["to_come"]) == (0, 0)
    assert live["to_come"] == pytest.approx(final["received"] - live["received"], rel=0.02)
    assert live["irr"] == pytest.approx(final["irr"], abs=0.005)


def test_real_listings(real_data):
    history = read_loans(real_data / "lendingclub/loans_2007_2011.csv.gz").loans.gather_every(4)
    listings = read_loans(real_data / "lendingclub/listings_2017.csv").loans
    bundle = lendfolio.Bundle.fit(history, listings)
    scores = bundle.score(listings)
    portfolio = choose(scores, PortfolioSettings(target_irr=0.06), forecast=forecast_of(bundle))
    flagged = pl.col("outside_history")
    assert portfolio.summary["left_out"]["outside the history"] == scores.filter(flagged).height > 0
    assert portfolio.detailed.filter(flagged).is_empty()
    assert portfolio.orders.select("expiry_date", "review_status").null_count().row(0) == (0, 0)
    assert portfolio.summary["irr"] >= 0.06


def test_a_standing_rule_may_name_a_category_that_only_the_history_has(quick):
    channel = pl.when(pl.int_range(pl.len()) % 3 == 0).then(pl.lit("broker")).otherwise(pl.lit("online"))
    bundle = lendfolio.Bundle.fit(MARKET.book().with_columns(extra_channel=channel), model=quick)
    scores = bundle.score(MARKET.open_listings().with_columns(extra_channel=pl.lit("online")))
    rule = PortfolioSettings(target_return=0.03, where="extra_channel <> 'Broker'")
    assert choose(scores, rule, forecast=bundle.forecast).summary["invested"] == 15_000
    with pytest.raises(SettingsError, match="broker"):
        choose(scores, rule.model_copy(update={"where": "extra_channel <> 'brokr'"}), forecast=bundle.forecast)
