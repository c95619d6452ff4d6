"""A backtest that walks through the months, showing each strategy only the past."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from itertools import cycle, groupby
from typing import Any

import polars as pl

from lendfolio.errors import ModelError, SettingsError
from lendfolio.loans import observe
from lendfolio.loans.timeline import RUNNING, first_day, month, month_of
from lendfolio.parallel import Mapper
from lendfolio.portfolio import PortfolioSettings
from lendfolio.risk.sample import corrected
from lendfolio.settings.history import HistorySettings
from lendfolio.settings.model import ModelSettings
from lendfolio.settings.valuation import ValuationSettings
from lendfolio.studies import inputs
from lendfolio.studies.account import Account, histories
from lendfolio.studies.baselines import ByGrade, EveryLoan, HighestRateFirst, SafestFirst
from lendfolio.studies.life_table import neutral_forecast
from lendfolio.studies.paper_strategies import paper_strategies
from lendfolio.studies.results import BLOCK, FORMATS, Result, tables_of
from lendfolio.studies.strategy import (
    Lendfolio,
    Scorer,
    Strategy,
    Training,
    View,
    as_listings,
    check_names,
    own_figures,
    place_orders,
)
from lendfolio.studies.study import Study


def backtest(
    loans: Any,
    bids: Any = None,
    strategies: Sequence[Strategy] | None = None,
    start: date | None = None,
    *,
    end: date | None = None,
    budget: float | str | None = None,
    targets: Sequence[float | str] = (),
    retrain_every: int = 3,
    phase_in: int = 12,
    history: HistorySettings | None = None,
    model: ModelSettings | None = None,
    valuation: ValuationSettings | None = None,
    portfolio: PortfolioSettings | None = None,
    mapper: Mapper = map,
) -> Study:
    """Buy from the month of `start` to that of `end`, lending the budget over the first `phase_in` of them.

    By default `end` is the last month whose loans have closed or been watched for a year, and `start` is halfway there,
    or later if less than a quarter of the loans are issued by then.

    Lent all at once, most of the money would go into one month's loans, and the result would be that month's luck.
    """
    inputs.at_least(1, retrain_every=retrain_every, phase_in=phase_in)
    asked = inputs.requests(portfolio, () if budget is None else [budget], targets)
    settings = Training.of(history, model, valuation)
    loans, correction = corrected(inputs.issued_loans(loans), settings.history.charge_off_lag)
    book, bids = observe(loans, settings.history), inputs.bids_on(loans, bids)
    usual = strategies is None
    if strategies is None:
        rules: list[Strategy] = [EveryLoan(), ByGrade(), SafestFirst(), HighestRateFirst()]
        strategies = [Lendfolio(), *rules, *paper_strategies(bids is not None)]
    check_names(strategies)
    months = _months(book, start, end)
    phase_in = min(phase_in, months[-1] - months[0] + 1)

    walk = Walk(loans, bids, strategies, settings)
    accounts = walk.trade(book, months, asked, retrain_every, phase_in, mapper)
    forecast = neutral_forecast(book, settings.history.service_fee)
    results = [Result.of(account, book, forecast, months) for account in accounts]
    last_seen = book.select(month("observed_until").max()).item()

    often = "month" if retrain_every == 1 else f"{retrain_every} months"
    lending = "at once" if phase_in == 1 else f"over {phase_in} months"
    notes = [
        *inputs.provenance(book, correction),
        f"From {first_day(months[0]):%B %Y} to {first_day(months[-1]):%B %Y}, each strategy sees the book as it stood "
        f"when the month began and that month's loans as listings. It retrains every {often}, lends "
        f"${asked[0].budget:,.0f} {lending}, and lends again what has come back by each month's start.",
        "Promised and earned are whole-life returns, weighted by amount. They count early repayments as idle cash, so "
        "they read below the IRR of the money lent. All are net of fees, and cash earns nothing.",
        "A strategy that cannot reach the target buys its highest-return portfolio, and the month counts as short, "
        "as does one in which it buys nothing. "
        "Those that promise nothing ignore the target. Idle cash is a share of the account while it was buying.",
        f"± is half a 95% interval from resampling runs of {BLOCK} months of purchases. It cannot show what another "
        "economy would have done.",
        *([inputs.about_bids(bids)] if usual or bids is not None else []),
    ]
    if forecast_share := max(result.share_forecast for result in results):
        notes.append(
            f"Some loans are still running, so up to {forecast_share:.0%} of a strategy's cash is a forecast, from the "
            "book's hazards by age and grade and by no strategy's model. It draws the strategies together."
        )
    return Study("backtest", "Walk-forward backtest", notes, tables_of(results, months, last_seen), FORMATS)


@dataclass(frozen=True)
class Walk:
    loans: pl.DataFrame
    bids: pl.DataFrame | None
    strategies: Sequence[Strategy]
    settings: Training

    def trade(
        self,
        book: pl.DataFrame,
        months: list[int],
        asked: list[PortfolioSettings],
        retrain_every: int,
        phase_in: int,
        mapper: Mapper,
    ) -> list[Account]:
        """An account for each request and strategy, in that order. `book` says how the loans turned out."""
        periods = [list(run) for _, run in groupby(months, lambda now: (now - months[0]) // retrain_every)]
        scored = (figures for period in mapper(partial(Walk.score, self), periods) for figures in period)
        every_history = histories(book, self.settings.history)
        no_notes = every_history.clear().with_columns(stake=0.0, promised=0.0, risk=0.0)
        accounts = [
            Account(strategy.name, request, months[0], phase_in, self.settings.history.service_fee, no_notes)
            for request in asked
            for strategy in self.strategies
        ]
        for now, figures in zip(months, scored, strict=True):
            listings, issued = as_listings(self.issued_in(now)), every_history.filter(pl.col("issued") == now)
            for index, (account, strategy, own) in enumerate(zip(accounts, cycle(self.strategies), cycle(figures))):
                so_far = account.request.model_copy(update={"budget": account.released(now)})
                orders = place_orders(strategy, listings, own, so_far, account.owned(now - 1))
                accounts[index] = account.with_orders(orders, issued, (listings, own))
        return accounts

    def score(self, period: list[int]) -> list[list[pl.DataFrame]]:
        """For each month of the period, each strategy's figures. They all learn in its first month."""
        scorers: list[Scorer] = []
        figures = []
        for now in period:
            view = self.view(now)
            try:
                scorers = scorers or [strategy.learn(view) for strategy in self.strategies]
            except ModelError as error:
                raise ModelError(f"In {first_day(now):%B %Y}: {error} A later start may also do.") from None
            pairs = zip(self.strategies, scorers, strict=True)
            figures.append([own_figures(strategy, score(view), view.listings) for strategy, score in pairs])
        return figures

    def view(self, now: int) -> View:
        then = self.settings.history.model_copy(update={"as_of": first_day(now) - timedelta(days=1)})
        settings = Training(then, self.settings.model, self.settings.valuation)
        return View.of(observe(self.loans, then), self.issued_in(now), self.bids, settings)

    def issued_in(self, now: int) -> pl.DataFrame:
        return self.loans.filter(month("issue_date") == now)


def _months(book: pl.DataFrame, start: date | None, end: date | None) -> list[int]:
    """Those in which there are loans to buy."""
    issued = book.select(month("issue_date").unique().sort()).to_series().to_list()
    is_young = RUNNING & (month("observed_until") - month("issue_date") < inputs.SEASONED)
    too_young = book.filter(is_young).select(month("issue_date").min()).item()
    last = month_of(end) if end else too_young - 1 if too_young else issued[-1]
    a_quarter_issued = book.filter(month("issue_date") <= last).select(month("issue_date").quantile(0.25)).item()
    halfway = max((issued[0] + min(last, issued[-1]) + 1) // 2, int(a_quarter_issued or 0))
    first = month_of(start) if start else halfway
    if months := [now for now in issued if first <= now <= last and first > issued[0]]:
        return months
    span = f"The book's loans run from {first_day(issued[0]):%B %Y} to {first_day(issued[-1]):%B %Y}"
    if too_young and not end:
        span += f", and from {first_day(too_young):%B %Y} on they are too young to judge unless you give an end"
    raise SettingsError(f"There is no month to trade in. {span}. Start after the first month, and before the end.")
