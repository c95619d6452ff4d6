from datetime import date

import numpy as np
import polars as pl
import pytest

from lendfolio.loans.cashflows import as_return, cash_received
from lendfolio.loans.timeline import month, month_of, observe
from lendfolio.settings.history import HistorySettings
from lendfolio.simulator import Marketplace
from lendfolio.valuation import investors
from lendfolio.valuation.investors import InvestorRecords

MARKET = Marketplace(loans=150, listings=8, months=40, investors=30, bids_per_loan=4)


def transcribed(listing, book, bids, prior):
    """The formulas, one investor at a time."""
    now = month_of(listing["issue_date"])
    stakes = {}
    for loan, investor, amount in bids.rows():
        stakes.setdefault(investor, {}).setdefault(loan, 0)
        stakes[investor][loan] += amount
    earlier, returns = set(), {}
    for loan, earned in zip(book.rows(named=True), as_return(cash_received(book, 0.01), book), strict=True):
        issued = month_of(loan["issue_date"])
        if issued < now:
            earlier.add(loan["loan_id"])
        if issued <= now - 12:
            delay = {"repaid": 0, "defaulted": 6}.get(loan["status"], 999)
            returns[loan["loan_id"]] = earned if issued + loan["months_paid"] + delay < now else loan["interest_rate"]

    def record(investor):
        own = [loan for loan in stakes[investor] if loan in returns]
        moments = []
        for power in (1, 2):
            market = np.mean([value**power for value in returns.values()])
            values, weights = [returns[loan] ** power for loan in own], [stakes[investor][loan] for loan in own]
            mine = np.average(values, weights=weights) if own else market
            moments.append((len(own) * mine + prior * market) / (len(own) + prior))
        return moments[0], np.sqrt(moments[1] - moments[0] ** 2)

    def overlap(i, k):
        first, second = earlier & set(stakes[i]), earlier & set(stakes[k])
        return 1 if i == k else len(first & second) / max(len(first | second), 1)

    backers = {i: held[listing["loan_id"]] for i, held in stakes.items() if listing["loan_id"] in held}
    share = {i: amount / sum(backers.values()) for i, amount in backers.items()}
    variance = sum(share[i] * share[k] * overlap(i, k) * record(i)[1] * record(k)[1] for i in share for k in share)
    return sum(share[i] * record(i)[0] for i in share) / np.sqrt(variance)


@pytest.mark.parametrize(("pairs_at_once", "investors_per_loan"), [(10**6, 10), (200, 10), (200, 0)])
def test_scores_match_a_transcription_of_the_formulas(monkeypatch, pairs_at_once, investors_per_loan):
    monkeypatch.setattr(investors, "INVESTORS_PER_LOAN", investors_per_loan)
    monkeypatch.setattr(investors, "PAIRS_AT_ONCE", pairs_at_once)
    book, listings, bids = observe(MARKET.book()), MARKET.open_listings(), MARKET.bids()
    records = InvestorRecords.of(book, bids, prior_loans=3)
    scores = dict(pl.concat([records.past_scores(), records.scores(listings, bids)]).drop("backing").rows())
    for loan in [*book.tail(60).gather_every(4).rows(named=True), *listings.rows(named=True)]:
        assert scores[loan["loan_id"]] == pytest.approx(transcribed(loan, book, bids, 3), rel=1e-5)
    assert scores[book["loan_id"][0]] is None


def test_backing_matches_a_regression_for_each_month():
    book, listings, bids = observe(MARKET.book()), MARKET.open_listings(), MARKET.bids()
    now = month_of(listings["issue_date"][0])
    delay = pl.col("status").replace_strict({"repaid": 0, "defaulted": 6}, default=999)
    ended = month("issue_date") + pl.col("months_paid") + delay < now
    earned = pl.Series(as_return(cash_received(book, 0.01), book))
    seasoned = book.with_columns(y=pl.when(ended).then(earned).otherwise("interest_rate"))
    above = {}
    for peers in seasoned.filter(month("issue_date") <= now - 12).partition_by("issue_date"):
        rate, y = peers["interest_rate"].to_numpy(), peers["y"].to_numpy()
        above |= zip(peers["loan_id"], y - np.polyval(np.polyfit(rate, y, 1), rate), strict=True)

    def lead(investor):
        own = [above[loan] for loan in set(bids.filter(investor_id=investor)["loan_id"]) if loan in above]
        return sum(own) / (len(own) + investors.LUCK)

    for loan, _, backing in InvestorRecords.of(book, bids).scores(listings, bids).rows():
        backers = set(bids.filter(loan_id=loan)["investor_id"])
        assert backing == pytest.approx(np.mean([lead(investor) for investor in backers]), abs=1e-8)


def test_a_past_score_uses_nothing_from_after_its_listing():
    bids, then = MARKET.bids(), date(2024, 3, 1)
    early = InvestorRecords.of(observe(MARKET.book(then)), bids).past_scores()
    late = InvestorRecords.of(observe(MARKET.book(date(2031, 1, 1)), HistorySettings()), bids).past_scores()
    assert early["composition"].count() > 50
    for score in ("composition", "backing"):
        assert early[score].to_list() == pytest.approx(late.head(early.height)[score].to_list())


def test_listings_without_bids_or_with_only_newcomers():
    listings = MARKET.open_listings()
    records = InvestorRecords.of(observe(MARKET.book()), MARKET.bids())
    newcomer = pl.DataFrame({"loan_id": listings["loan_id"][:1], "investor_id": "new", "amount": 25.0})
    assert records.scores(listings, newcomer)["composition"].is_finite().to_list() == [True]
    assert records.scores(listings, newcomer.clear()).is_empty()
