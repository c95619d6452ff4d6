"""When loans ended, in a book that says only how.

Such an ending is interval-censored: it came at some time between the issue and the snapshot. Vintages of different ages
still show how endings are spread over a loan's life, and Turnbull's self-consistency algorithm (an EM) estimates that
spread for each term. Each loan's month is then drawn from the part of it that lies in the loan's own interval.
"""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from lendfolio.loans.arrays import Floats
from lendfolio.loans.timeline import DEFAULTED, REPAID, RUNNING, month, payments_due
from lendfolio.reading.mapping import Assumptions

ROUNDS = 100
PRIOR_LOANS = 20  # what the assumed spread counts for, against the book's own evidence
CONCENTRATION = 4  # of the Beta distribution of the assumed share of the term before a default


@dataclass(frozen=True)
class Endings:
    """By term, (defaulted, repaid) × the payments made: the chance that a loan ends so."""

    chances: dict[int, Floats]
    assume: Assumptions

    @classmethod
    def of(cls, batches: Iterable[pl.DataFrame], assume: Assumptions) -> Self:
        counted = [_intervals(loans, assume).drop_nulls().group_by(pl.all()).len() for loans in batches]
        groups = pl.concat(counted).group_by(pl.exclude("len")).agg(pl.sum("len")).sort(pl.all())
        return cls({term: _spread(rows, assume) for (term,), rows in groups.group_by("term")}, assume)

    def payments_made(self, loans: pl.DataFrame) -> pl.Series:
        """For each closed loan, drawn by its id so that every reading gives the same. Null for any other."""
        drawn = np.full(loans.height, np.nan)
        luck = luck_of(loans)
        closed = _intervals(loans, self.assume).with_row_index("row").drop_nulls().filter(~pl.col("is_running"))
        for (term, is_repaid, first, last), rows in closed.group_by("term", "is_repaid", "first", "last"):
            passed, row = self.chances[term][int(is_repaid), first : last + 1].cumsum(), rows["row"].to_numpy()
            drawn[row] = first + np.searchsorted(passed, luck[row] * passed[-1])
        return pl.Series(drawn, nan_to_null=True)


def luck_of(loans: pl.DataFrame) -> Floats:
    """For each loan, an even draw between 0 and 1 that depends on its id alone."""
    ids = loans["loan_id"].fill_null("").cast(pl.Binary).to_list()
    return (np.fromiter(map(zlib.crc32, ids), float, len(ids)) + 0.5) / 2**32


def _intervals(loans: pl.DataFrame, assume: Assumptions) -> pl.DataFrame:
    """The `first` and `last` count of payments after which a closed loan can have ended, or a running one's age."""
    term, lag = pl.when(pl.col("term_months").is_between(1, 480)).then("term_months"), assume.months_to_charge_off
    wait = pl.when(DEFAULTED).then(lag).otherwise(0)
    known = pl.coalesce(month("last_payment_date") - month("issue_date"), payments_due(pl.col("closed_date")) - wait)
    least, most = REPAID.cast(pl.Int32), term - DEFAULTED.cast(pl.Int32)
    return loans.select(
        term=pl.when(RUNNING | REPAID | DEFAULTED).then(term),
        is_running=RUNNING,
        is_repaid=REPAID,
        first=pl.when(RUNNING).then(0).otherwise(pl.coalesce(known, 0)).clip(least, most),
        last=pl.when(RUNNING)
        .then(payments_due())
        .otherwise(pl.coalesce(known, payments_due() - wait))
        .clip(least, most),
    )


def _spread(groups: pl.DataFrame, assume: Assumptions) -> Floats:
    """Share each group of loans out over the endings that it allows, by their chances so far, again and again."""
    term, is_running, is_repaid, first, last, loans = (column.to_numpy()[:, None] for column in groups)
    made = np.arange(term[0, 0] + 1)
    within = (first <= made) & (made <= last)
    may_default = np.where(is_running, made > last - assume.months_to_charge_off, within & ~is_repaid)
    may_repay = np.where(is_running, made > np.minimum(last, term - 1), within & is_repaid)
    allowed = np.hstack([may_default, may_repay]).astype(float)

    assumed = _assumed_spread(len(made) - 1, assume)
    if not is_running.any():  # only loans that go on show when others end; without any, they may have been left out
        return assumed
    chances = assumed / 2
    for _ in range(ROUNDS):
        shared_out = chances * ((loans[:, 0] / (allowed @ chances.ravel())) @ allowed).reshape(chances.shape)
        shared_out += PRIOR_LOANS * assumed * np.maximum(chances.sum(axis=1, keepdims=True), 1e-6)
        chances = shared_out / shared_out.sum()
    return chances


def _assumed_spread(term: int, assume: Assumptions) -> Floats:
    """Of the defaults, and of the repayments. It decides wherever the book cannot."""
    from scipy.special import betainc

    share = assume.share_of_term_before_default
    mean = np.clip(0.5 if share is None else share, 0.01, 0.99)
    defaults = np.diff(betainc(CONCENTRATION * mean, CONCENTRATION * (1 - mean), np.arange(term + 1) / term))
    repayments = np.full(term, assume.share_repaid_early / max(term - 1, 1))
    repayments[-1] = 1 - repayments[:-1].sum()
    # No ending that can happen is ruled out.
    return np.array([np.r_[defaults + 1e-12, 0], np.r_[0, repayments + 1e-12]])
