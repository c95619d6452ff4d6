"""Kernel valuation against statsmodels, and investor composition at Prosper's size. All the data is simulated."""

import numpy as np
import polars as pl

from benchmarks.harness import Row, timed
from lendfolio.loans import observe
from lendfolio.loans.arrays import Floats
from lendfolio.simulator import Marketplace
from lendfolio.valuation.fusion import Valuer
from lendfolio.valuation.investors import InvestorRecords
from lendfolio.valuation.kernel import Kernel

PAPER_LOANS, LENDING_CLUB_LOANS = 4128, 1_382_352
PROSPER = Marketplace(loans=52_000, listings=200, months=84, investors=66_000, bids_per_loan=187)
SMALL_MARKET = Marketplace(loans=5200, listings=200, months=84, investors=6600, bids_per_loan=187)


def measure(quick: bool) -> list[Row]:
    sizes = [100_000] if quick else [PAPER_LOANS, 138_235, LENDING_CLUB_LOANS]
    return [
        _against_statsmodels(1000 if quick else PAPER_LOANS),
        *map(_fused, sizes),
        *_composition(SMALL_MARKET if quick else PROSPER),
    ]


def simulated_past(count: int) -> pl.DataFrame:
    """Loans that pay their rate or lose much of their principal, with a `pd` that is right on average."""
    rng = np.random.default_rng(0)
    chance = rng.beta(2, 11, count)
    rate = 0.06 + 0.4 * chance + rng.normal(0, 0.015, count)
    return pl.DataFrame(
        {
            "pd": chance,
            "implied_return": rate - 0.3 * chance,
            "implied_variance": 0.09 * chance * (1 - chance),
            "return": rate - (rng.random(count) < chance) * rng.uniform(0, 0.6, count),
        }
    ).with_columns(return_variance=0.0)


def _against_statsmodels(count: int) -> Row:
    """Each side chooses its bandwidth by leave-one-out error, then gives every loan a mean and a mean square."""
    from statsmodels.nonparametric.kernel_regression import KernelReg

    past = simulated_past(count)
    x, y = past["pd"].to_numpy(), past["return"].to_numpy()

    def binned(bandwidth: float | None = None) -> tuple[float, Floats]:
        kernel = Kernel.fit(x, np.c_[y, y * y], bandwidth)
        return kernel.bandwidth, kernel.predict(x)

    def exact() -> tuple[float, Floats]:
        mean = KernelReg(y, x, "c", reg_type="lc", bw="cv_ls", rng=0)
        square = KernelReg(y * y, x, "c", reg_type="lc", bw=mean.bw, rng=0)
        return abs(mean.bw[0]), np.c_[mean.fit()[0], square.fit()[0]]

    def error(bandwidth: float) -> float:
        weights = np.exp(-0.5 * ((x[:, None] - x) / bandwidth) ** 2) * (1 - np.eye(count))
        return float(np.mean((y - weights @ y / weights.sum(axis=1)) ** 2))

    ours, peer = timed(binned, repeats=5), timed(exact)
    (bandwidth, _), (their_bandwidth, their_values) = ours.result, peer.result
    quality = (
        f"leave-one-out error {error(bandwidth) / error(their_bandwidth) - 1:+.4%} against the peer's; "
        f"at its bandwidth, values within {np.abs(binned(their_bandwidth)[1] - their_values).max():.0e}"
    )
    return Row("bandwidth and valuation", f"{count:,} loans", ours, "statsmodels KernelReg, cv_ls", peer, quality)


def _fused(count: int) -> Row:
    past = simulated_past(count)
    ours = timed(lambda: Valuer.fit(past).predict(past), repeats=3)
    return Row("two kernels, fused", f"{count:,} loans", ours, quality=f"{1e6 * ours.seconds / count:.2f} µs a loan")


def _composition(market: Marketplace) -> list[Row]:
    book, listings, bids = observe(market.book()), market.open_listings(), market.bids()
    ours, records = timed(lambda: InvestorRecords.of(book, bids).past_scores()), InvestorRecords.of(book, bids)
    size = f"{bids['investor_id'].n_unique():,} investors, {bids.height:,} bids, {book.height:,} loans"
    quality = f"the bids themselves take another {bids.estimated_size() / 1e6:,.0f} MB"
    return [
        Row("investor composition, whole history", size, ours, quality=quality),
        Row(
            "investor composition, listings",
            f"{listings.height} listings",
            timed(lambda: records.scores(listings, bids)),
        ),
    ]
