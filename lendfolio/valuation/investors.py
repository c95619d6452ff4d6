"""What a loan's backers say about it: the paper's composition score, and how far they have beaten their peers."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from lendfolio.loans.arrays import Floats
from lendfolio.loans.cashflows import as_return, cash_received
from lendfolio.loans.timeline import RECOVERY_DELAY, month

SEASONING = 12  # months before a loan enters a record; younger ones have shown only their earliest defaults
LUCK = 200  # loans at which a record is half skill: returns vary by about 15 points, and skill by about one
PAIRS_AT_ONCE = 200_000_000
INVESTORS_PER_LOAN = 10  # beyond this, most of a table of all their pairs would never be read
NEVER = 2**30


@dataclass(frozen=True)
class InvestorRecords:
    """With e_ij the money that investor i has in loan j, and s_ij their share of it:

        R_i, P_i = the e-weighted mean and deviation of i's past returns
        J_ik     = loans that both i and k funded / loans that either funded
        score_j  = Σ_i s_ij R_i / √(Σ_i Σ_k s_ij s_kj J_ik P_i P_k)

    Everything is as it was known before the month in which loan j was listed: a loan not known by then to have
    ended counts as paying its rate. A record also holds `prior_loans` of the whole market's, so that a thin one says
    little.

    The ratio also rises with the number of backers and with the market's own record, which drowns most of what it
    says of the loan. So `backing` is given beside it: the backers' mean lead, where an investor's lead is what their
    loans earned above others of the same month and rate, shrunk towards zero.
    """

    loans: pl.DataFrame  # loan_id, listed, issued, known, rate, earned; in order of listing
    stakes: pl.DataFrame  # loan_id, investor_id, amount
    prior_loans: float = 10

    @classmethod
    def of(
        cls, book: pl.DataFrame, bids: pl.DataFrame, service_fee: float = 0.01, lag: int = 5, prior_loans: float = 10
    ) -> Self:
        last_paid = month("issue_date") + pl.col("months_paid")
        loans = book.select(
            "loan_id",
            listed=pl.coalesce(month("listed_date"), month("issue_date")),
            issued=month("issue_date"),
            known=pl.when(pl.col("status") == "repaid")
            .then(last_paid)
            .when(pl.col("status") == "defaulted")
            .then(last_paid + max(lag, RECOVERY_DELAY))
            .otherwise(NEVER),
            rate="interest_rate",
            earned=as_return(cash_received(book, service_fee), book),
        )
        stakes = bids.select("loan_id", "investor_id", "amount").join(loans, "loan_id", "semi", maintain_order="left")
        return cls(loans.join(stakes, "loan_id", "semi").sort("listed", "loan_id"), stakes, prior_loans)

    def past_scores(self) -> pl.DataFrame:
        """`loan_id, composition, backing` for the book's own loans that have bids."""
        return self._scores(self.loans, self.stakes)

    def scores(self, listings: pl.DataFrame, bids: pl.DataFrame) -> pl.DataFrame:
        """`loan_id, composition, backing` for the listings that have bids."""
        latest = self.loans.select(pl.col("listed").max()).item() or 0
        listed = pl.coalesce(month("listed_date"), month("issue_date"), latest + 1)
        wanted = listings.select("loan_id", listed=listed).join(bids, "loan_id", "semi").unique("loan_id")
        return self._scores(wanted.sort("listed", "loan_id"), bids.join(wanted, "loan_id", "semi"))

    def _scores(self, wanted: pl.DataFrame, bids: pl.DataFrame) -> pl.DataFrame:
        # The busiest investors go first, so that the pairs looked up most often lie together in memory.
        investors = bids["investor_id"].value_counts().sort("count", "investor_id", descending=True)["investor_id"]
        past, shares = _matrix(self.stakes, self.loans, investors), _matrix(bids, wanted, investors)
        shares.data /= np.repeat(shares.sum(axis=1), np.diff(shares.indptr))
        months, starts = np.unique(wanted["listed"].to_numpy(), return_index=True)
        groups = [slice(start, stop) for start, stop in zip(starts, [*starts[1:], wanted.height], strict=False)]

        funded, backers = past.astype(bool).astype(np.float32), shares.astype(bool)
        (record, backing), spread = np.zeros((2, wanted.height)), shares.copy()
        for now, rows in zip(months, groups, strict=True):
            mean, deviation, lead = self._records(past, funded, now)
            record[rows], backing[rows] = shares[rows] @ mean, backers[rows] @ lead / np.diff(backers[rows].indptr)
            entries = slice(shares.indptr[rows.start], shares.indptr[rows.stop])
            spread.data[entries] *= deviation[shares.indices[entries]]
        before = np.searchsorted(self.loans["listed"].to_numpy(), months)
        is_sparse = wanted.height * INVESTORS_PER_LOAN < investors.len()
        variance = (_variance_by_loan if is_sparse else _variance_by_table)(spread, groups, funded, before)
        score = np.divide(record, np.sqrt(variance), out=np.full(wanted.height, np.nan), where=variance > 1e-12)
        return wanted.select("loan_id", composition=score, backing=backing).fill_nan(None)

    def _records(self, past: sparse.csr_array, funded: sparse.csr_array, now: int) -> Floats:
        """R, P and the lead of each investor. Until some seasoned loan has ended, they are unknown."""
        counts = self.loans["issued"].to_numpy() <= now - SEASONING
        ended = self.loans["known"].to_numpy() < now
        if not (counts & ended).any():
            return np.full((3, past.shape[1]), np.nan)
        returns = np.where(ended, self.loans["earned"], self.loans["rate"])
        powers = counts[:, None] * returns[:, None] ** np.arange(3)
        sums = past.T @ powers
        own = np.divide(sums, sums[:, :1], out=np.zeros_like(sums), where=sums[:, :1] > 0)
        count, above = (funded.T @ np.c_[counts, counts * self._above_peers(returns)]).T
        trust = (count / np.maximum(count + self.prior_loans, 1e-12))[:, None]
        _, mean, square = (trust * own + (1 - trust) * powers[counts].mean(axis=0)).T
        return np.array([mean, np.sqrt(np.maximum(square - mean**2, 0)), above / (count + LUCK)])

    def _above_peers(self, returns: Floats) -> Floats:
        """What is left of each return after a line through its month's returns against their rates."""
        earned, rate = (pl.col(name) - pl.mean(name) for name in ("so_far", "rate"))
        above = earned - rate * earned.dot(rate) / (rate.dot(rate) + 1e-12)
        return self.loans.with_columns(so_far=returns).select(above.over("issued")).to_series().to_numpy()


def _matrix(stakes: pl.DataFrame, loans: pl.DataFrame, investors: pl.Series) -> sparse.csr_array:
    """Loans × investors, with several stakes in one loan added up."""
    row = pl.col("loan_id").cast(pl.Enum(loans["loan_id"]), strict=False).to_physical()
    column = pl.col("investor_id").cast(pl.Enum(investors), strict=False).to_physical()
    entries = stakes.select(row.cast(pl.Int32), column.cast(pl.Int32), pl.col("amount").cast(pl.Float64)).drop_nulls()
    rows, columns, amounts = (series.to_numpy() for series in entries)
    return sparse.csr_array((amounts, (rows, columns)), shape=(loans.height, investors.len()))


def _variance_by_loan(
    spread: sparse.csr_array, groups: list[slice], funded: sparse.csr_array, before: np.ndarray
) -> Floats:
    """As `_variance_by_table`, counting only the pairs that each loan needs."""
    variance = np.zeros(spread.shape[0])
    for rows, known in zip(groups, before, strict=True):
        by_investor = funded[:known].T.tocsr()
        for loan in range(rows.start, rows.stop):
            backers = spread[[loan]]
            theirs = by_investor[backers.indices]
            both = (theirs @ theirs.T).toarray()
            overlap = both / np.maximum(both.diagonal()[:, None] + both.diagonal() - both, 1)
            np.fill_diagonal(overlap, 1)
            variance[loan] = backers.data @ overlap @ backers.data
    return variance


def _variance_by_table(
    spread: sparse.csr_array, groups: list[slice], funded: sparse.csr_array, before: np.ndarray
) -> Floats:
    """Σ_i Σ_k w_ij w_kj J_ik for each row j of `spread`, where group g of rows knows the first `before[g]` loans.

    The table of pairs does not fit in memory, so it is built a band of investors at a time, below its diagonal.
    """
    variance = np.asarray(spread.multiply(spread).sum(axis=1), dtype=float)
    investors = spread.shape[1]
    band = max(1, PAIRS_AT_ONCE // max(investors, 1))
    for low in range(0, investors, band):
        high = min(low + band, investors)
        both, each, done = np.zeros((high - low) * high, np.float32), np.zeros(high, np.float32), 0
        for rows, known in zip(groups, before, strict=True):
            new, done = funded[done:known, :high], known
            pairs = (new[:, low:].T.tocsr() @ new).tocoo()
            both[pairs.row * high + pairs.col] += pairs.data
            each += new.sum(axis=0)
            for loan in range(rows.start, rows.stop):
                entries = slice(spread.indptr[loan], spread.indptr[loan + 1])
                who, weight = spread.indices[entries], spread.data[entries]
                first, last = np.searchsorted(who, (low, high))
                if first == last:
                    continue
                shared = both.take((who[first:last, None] - low) * high + who[:last])
                overlap = shared / np.maximum(each[who[first:last], None] + each[who[:last]] - shared, 1)
                variance[loan] += 2 * weight[first:last] @ np.tril(overlap, first - 1) @ weight[:last]
    return variance
