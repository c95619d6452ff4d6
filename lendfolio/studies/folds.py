"""The experiment of Guo et al. (2019): each strategy invests a budget in each of many random folds of loans."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from scipy.stats import t

from lendfolio.errors import InputError
from lendfolio.loans import observe
from lendfolio.loans.timeline import RUNNING, month
from lendfolio.parallel import Mapper
from lendfolio.portfolio import Owned, PortfolioSettings
from lendfolio.risk.sample import corrected
from lendfolio.settings.history import HistorySettings
from lendfolio.settings.model import ModelSettings
from lendfolio.settings.valuation import ValuationSettings
from lendfolio.studies import inputs
from lendfolio.studies.life_table import neutral_forecast, outcomes
from lendfolio.studies.paper_strategies import paper_strategies
from lendfolio.studies.strategy import Lendfolio, Strategy, Training, View, check_names, own_figures, place_orders
from lendfolio.studies.study import Study

PAPER_BUDGETS, PAPER_TARGETS = (10_000, 15_000, 20_000), (0.055, 0.06, 0.065)
LOW_TARGETS = (0.04, 0.045)  # within the reach of the paper's models where rates are lower than Prosper's
ROUNDS = 5
MOST_LOANS = 200_000
FORMATS = {
    **dict.fromkeys(("promised", "earned", "earned ±", "deviation", "worst fold"), ".2%"),
    **dict.fromkeys(("Sharpe ratio", "Sharpe ratio ±"), ".2f"),
    "target": ".1%",
    "budget": ",.0f",
    "lent": ".0%",
    "folds short of target": ",d",
}


def compare_strategies(
    loans: Any,
    bids: Any = None,
    strategies: Sequence[Strategy] | None = None,
    *,
    folds: int = 120,
    fold_size: int = 172,
    budgets: Sequence[float | str] = (),
    targets: Sequence[float | str] = (),
    seed: int = 0,
    history: HistorySettings | None = None,
    model: ModelSettings | None = None,
    valuation: ValuationSettings | None = None,
    portfolio: PortfolioSettings | None = None,
    mapper: Mapper = map,
) -> Study:
    """At most `folds` folds. Without `budgets` or `targets`: the settings' own, the paper's nine, 4% and 4.5%."""
    inputs.at_least(2, folds=folds, fold_size=fold_size)
    asked = inputs.requests(portfolio, budgets, targets)
    if not budgets and not targets:
        more = inputs.requests(portfolio, (), LOW_TARGETS) + inputs.requests(portfolio, PAPER_BUDGETS, PAPER_TARGETS)
        asked += [request for request in more if request != asked[0]]
    settings, rng = Training.of(history, model, valuation), np.random.default_rng(seed)
    loans, correction = corrected(inputs.issued_loans(loans), settings.history.charge_off_lag)
    whole = observe(loans, settings.history)
    book = whole[np.sort(rng.permutation(whole.height)[:MOST_LOANS])]
    bids = inputs.bids_on(book, bids)
    if strategies is None:
        blind = [] if bids is None else [Lendfolio("Lendfolio without bids", uses_bids=False)]
        strategies = [*paper_strategies(bids is not None), *blind, Lendfolio()]
    check_names(strategies)

    dealt = _deal(book, folds, fold_size, rng)
    count = dealt["fold"].n_unique()
    play = partial(_play_round, book, dealt, bids, strategies, asked, settings)
    orders = pl.concat(mapper(play, range(min(ROUNDS, count))))
    tested = book.join(dealt, "loan_id", "semi")
    earned = outcomes(tested, neutral_forecast(book, settings.history.service_fee))["return"]
    by_fold = _by_fold(orders, tested.select("loan_id", earned=earned), strategies, asked, count)
    summary = _summary(by_fold, asked[0].risk_free)

    first = (pl.col("budget") == asked[0].budget) & (pl.col("target") == asked[0].target_return)
    caption = f"${asked[0].budget:,.0f} at a target of {asked[0].target_return:.1%}"
    tables = {caption: summary.filter(first).drop("budget", "target")}
    if len(asked) > 1:
        tables["Each budget and target"] = summary.sort("target", "budget", maintain_order=True).drop(
            "deviation", "worst fold", "lent"
        )
    notes = [
        *inputs.provenance(book, correction),
        f"Each strategy invests in each of {count} random folds of {fold_size} loans. The folds are dealt into "
        f"{min(ROUNDS, count)} rounds, and a round's strategies learn from all the loans outside it.",
        f"The Sharpe ratio is the folds' mean return above {asked[0].risk_free:.1%}, over their standard deviation. "
        "Money that is not lent earns nothing. ± is half a 95% interval across folds.",
        "A strategy that cannot reach a target buys its highest-return portfolio, and the fold counts as short. "
        f"In the first table: {_shortfalls(tables[caption], count)}.",
        inputs.about_bids(bids),
        "Random folds let a model learn from later loans than it buys. The backtest does not.",
    ]
    if whole.height > book.height:
        notes.append(f"A random {book.height:,} of the book's {whole.height:,} loans are used.")
    if running := tested.select(RUNNING.mean()).item():
        notes.append(
            f"{running:.0%} of the folds' loans are still running, each watched for at least {inputs.SEASONED} months. "
            "The rest of their cash is forecast from the book's hazards by age and grade, by no strategy's model."
        )
    return Study("strategies", "Strategies on random folds", notes, tables, FORMATS)


def _deal(book: pl.DataFrame, folds: int, size: int, rng: np.random.Generator) -> pl.DataFrame:
    """`loan_id, fold`. On a live book only seasoned loans are dealt, whether or not the younger ones have closed."""
    is_seasoned = month("observed_until") - month("issue_date") >= inputs.SEASONED
    candidates = book.filter(is_seasoned | ~RUNNING.any())["loan_id"]
    if (folds := min(folds, candidates.len() // size)) < 2:
        raise InputError(
            f"Only {candidates.len():,} loans have been watched for {inputs.SEASONED} months, too few for two folds "
            f"of {size}. Add older loans, or make the folds smaller."
        )
    chosen = rng.permutation(candidates.len())[: folds * size]
    return pl.DataFrame({"loan_id": candidates.gather(chosen), "fold": np.arange(folds).repeat(size)})


def _play_round(
    book: pl.DataFrame,
    dealt: pl.DataFrame,
    bids: pl.DataFrame | None,
    strategies: Sequence[Strategy],
    asked: list[PortfolioSettings],
    settings: Training,
    index: int,
) -> pl.DataFrame:
    dealt = dealt.filter(pl.col("fold") % ROUNDS == index)
    is_offered = pl.col("loan_id").is_in(dealt["loan_id"].implode())
    view = View.of(book.filter(~is_offered), book.filter(is_offered), bids, settings)
    folds = view.listings.join(dealt, "loan_id", maintain_order="left").partition_by("fold", as_dict=True)
    orders = []
    for strategy in strategies:
        figures = own_figures(strategy, strategy.learn(view)(view), view.listings)
        orders += [
            place_orders(strategy, listings.drop("fold"), figures, request, Owned()).with_columns(
                strategy=pl.lit(strategy.name), budget=float(request.budget), target=request.target_return, fold=fold
            )
            for (fold,), listings in folds.items()
            for request in asked
        ]
    return pl.concat(orders)


def _by_fold(
    orders: pl.DataFrame,
    earned: pl.DataFrame,
    strategies: Sequence[Strategy],
    asked: list[PortfolioSettings],
    count: int,
) -> pl.DataFrame:
    """A row for every strategy, request and fold, even where nothing was bought."""
    keys, stake = ["budget", "target", "strategy", "fold"], pl.col("stake")
    every = [
        (float(r.budget), r.target_return, s.name, fold) for r in asked for s in strategies for fold in range(count)
    ]
    totals = (
        orders.join(earned, "loan_id", maintain_order="left")
        .group_by(keys)
        .agg(
            lent=stake.sum() / pl.first("budget"),
            earned=stake.dot("earned") / pl.first("budget"),
            promised=pl.when(pl.count("promised") > 0).then(stake.dot("promised") / stake.sum()),
        )
    )
    by_fold = pl.DataFrame(every, keys, orient="row").join(totals, keys, "left", maintain_order="left")
    return by_fold.with_columns(pl.col("lent", "earned").fill_null(0.0))


def _summary(by_fold: pl.DataFrame, risk_free: float) -> pl.DataFrame:
    earned, count = pl.col("earned"), by_fold["fold"].n_unique()
    reach, sharpe = t.ppf(0.975, count - 1) / count**0.5, (earned.mean() - risk_free) / earned.std()
    skew, kurtosis = earned.skew(), earned.kurtosis(fisher=False)
    figures = {
        "promised": pl.mean("promised"),
        "earned": earned.mean(),
        "earned ±": reach * earned.std(),
        "deviation": earned.std(),
        "worst fold": earned.min(),
        "Sharpe ratio": sharpe,
        # Mertens's variance: a fold's return has a long tail of losses, which the normal formula would miss.
        "Sharpe ratio ±": reach * (1 - skew * sharpe + (kurtosis - 1) / 4 * sharpe**2).sqrt(),
        "lent": pl.mean("lent"),
        "folds short of target": ((pl.col("promised") < pl.col("target") - inputs.HIT) | (pl.col("lent") == 0)).sum(),
    }
    return by_fold.group_by("budget", "target", "strategy", maintain_order=True).agg(**figures)


def _shortfalls(table: pl.DataFrame, count: int) -> str:
    short = table.select("strategy", "folds short of target").rows()
    return "; ".join(f"{name} fell short in {folds} of {count}" for name, folds in short if folds) or "none fell short"
