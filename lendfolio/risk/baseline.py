"""How hazards move with time: a loan's age, the calendar, and its vintage."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from lendfolio.loans.timeline import MONTHS_SEEN, month
from lendfolio.risk.economy import volatility

AGE_KNOTS = np.array([1, 2, 3, 4, 6, 9, 12, 18, 24, 30, 36, 48, 60])
TERM_KNOTS = np.array([0, 0.5, 0.75, 0.9, 1])  # shares of the term gone by
STEP = 3  # months between one shift of the calendar, or of the vintages, and the next
MEMORY = 0.985  # what is left of a shift one month later
RECENT_MONTHS = 12  # each of which has a shift of its own, or the forecast would saw as the steps moved on
UNSETTLED = 0.25  # the least further noise in those months, whose outcomes may still be revised
VINTAGE_DRIFT = 0.035  # how far lending standards move in a month, in log hazard
RUN_OFF = 12  # months without new loans, after which the calendar cannot be told apart from age
TERM_SPAN = 10_000  # above any term, so that issue month × this + term names a cohort in one integer


class Cohorts(NamedTuple):
    """The distinct pairs of term and issue month among some loans."""

    terms: np.ndarray
    issued: np.ndarray
    of_loan: np.ndarray


@dataclass(frozen=True)
class BaselineHazard:
    """The log baseline hazard is a weighted sum of these curves.

    Age curves are ramps, so past the last age that has evidence the hazard stays where it was. Calendar and vintage
    curves are shifts that fade, so with a Gaussian prior they form an autoregression: a forecast starts from the
    latest level and drifts back to the long-run one. Noise curves take up what lasts for one month alone.
    """

    first_issue: int
    last_issue: int
    last_seen: int
    drift: float  # of the economy: see `economy`
    noise: float
    has_arrears: bool = False
    recent_months: int = RECENT_MONTHS
    memory: float = MEMORY

    @classmethod
    def of(cls, book: pl.DataFrame) -> Self:
        issued = month("issue_date")
        exposed = book.lazy().filter(MONTHS_SEEN > 0)
        span = exposed.select(first_issue=issued.min(), last_issue=issued.max(), last_seen=(issued + MONTHS_SEEN).max())
        has_arrears = book.select(pl.col("months_behind").max() > 0).item()
        return cls(**span.collect().row(0, named=True), **volatility(book, MEMORY)._asdict(), has_arrears=has_arrears)

    @property
    def is_live(self) -> bool:
        return self.last_seen - self.last_issue <= RUN_OFF

    @cached_property
    def kinds(self) -> list[str]:
        """What each of the curves is."""
        parts = self._parts(np.ones(1), np.ones(1, int), 1)
        return [kind for kind, part in parts.items() for _ in part]

    @cached_property
    def shift_spreads(self) -> np.ndarray:
        """For each curve that is a shift, its prior standard deviation. Zero for any other."""
        # The later a month, the less late its loans are, and the more it depends on how a lender reports them.
        unsettled = np.maximum(UNSETTLED, self.has_arrears / np.arange(1, self.recent_months + 1))
        spreads = {
            "vintage": VINTAGE_DRIFT * np.sqrt(self._steps(self.last_issue)[1]),
            "calendar": self.drift * np.sqrt(self._steps(self.last_seen)[1]),
            "noise": np.hypot(self.noise, unsettled),
        }
        by_curve = np.zeros(len(self.kinds), np.float32)
        for kind in spreads.keys() & self.kinds:
            by_curve[np.array(self.kinds) == kind] = spreads[kind]
        return by_curve

    def cohorts(self, loans: pl.DataFrame) -> Cohorts:
        issued = month("issue_date").fill_null(self.last_issue + 1)
        if self.is_live and "status" in loans:
            # A listing's months all lie ahead, whatever its date: it must not borrow an economy already seen.
            issued = pl.when(pl.col("status") == "listed").then(issued.clip(self.last_seen)).otherwise(issued)
        key = loans.select(issued.cast(pl.Int64) * TERM_SPAN + pl.col("term_months")).to_series()
        distinct = key.unique().sort().to_numpy()
        issue_months, terms = np.divmod(distinct, TERM_SPAN)
        return Cohorts(terms, issue_months, of_loan=np.searchsorted(distinct, key.to_numpy()))

    def curves(self, terms: np.ndarray, issued: np.ndarray) -> np.ndarray:
        """Curves × cohorts × ages."""
        shape = (len(terms), int(terms.max(initial=1)))
        parts = self._parts(terms, issued, shape[1]).values()
        return np.concatenate([np.broadcast_to(part, (len(part), *shape)) for part in parts], dtype=np.float32)

    def _parts(self, terms: np.ndarray, issued: np.ndarray, months: int) -> dict[str, np.ndarray]:
        ages, issued = np.arange(1, months + 1), issued[:, None]
        parts = {
            "level": np.ones((1, 1, 1)),
            "age": _ramps(ages[None, :], AGE_KNOTS),
            "term": _ramps(ages / terms[:, None], TERM_KNOTS),
            "vintage": self._shifts(issued, self.last_issue),
        }
        if self.is_live:
            parts["calendar"] = self._shifts(issued + ages, self.last_seen)
            parts["noise"] = self.last_seen - (issued + ages) == np.arange(self.recent_months)[:, None, None]
        return parts

    def _steps(self, last: int) -> tuple[np.ndarray, np.ndarray]:
        """The month in which each shift starts, the latest first, and how many months it stands for."""
        earliest = self.first_issue - STEP
        monthly = np.arange(last, max(last - self.recent_months, earliest), -1)
        earlier = np.arange(last - self.recent_months - STEP + 1, earliest, -STEP)
        return np.r_[monthly, earlier], np.repeat([1, STEP], [len(monthly), len(earlier)])

    def _shifts(self, months: np.ndarray, last: int) -> np.ndarray:
        """Each is zero before it starts, and then memory^(months since)."""
        distinct, position = np.unique(months, return_inverse=True)
        since = distinct - self._steps(last)[0][:, None]
        return ((since >= 0) * self.memory ** np.maximum(since, 0)).astype(np.float32)[:, position]


def _ramps(values: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """A curve for each pair of neighbouring knots, which rises from 0 at the first to 1 at the second."""
    return np.clip((values - knots[:-1, None, None]) / np.diff(knots)[:, None, None], 0, 1)
