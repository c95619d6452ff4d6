"""A portfolio's one risk, the standard deviation of its return, and the three parts of it.

With a share w_i of the money in loan i,

    risk² = Σ w_i² luck_i² + (Σ w_i common_i)².

Defaults share one standard normal factor Z (Vasicek's model): given Z, a loan defaults with chance

    p_i(Z) = Φ((Φ⁻¹(pd_i) + √ρ_i Z) / √(1 − ρ_i)).

Then common_i = default_loss_i × sd(p_i(Z)), and luck_i² = risk_i² − common_i² is the rest of the listing's own risk.

Z stands for the economy and the model's error together. Each moves Φ⁻¹(p_i), and their variances add:

    ρ_i / (1 − ρ_i) = ρ / (1 − ρ) + τ_i²,    τ_i = hazard_error_i × −(1 − pd_i) ln(1 − pd_i) / φ(Φ⁻¹(pd_i)),

where ρ is `default_correlation`, and τ_i is what an error in the log hazard does to Φ⁻¹(pd_i). The economy's part is
the common one at ρ alone, and the model's is what τ adds to its variance. Two separate factors would give the same
where the two are in proportion across the loans, and otherwise a little less.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from lendfolio.loans.arrays import Floats
from lendfolio.portfolio.results import RiskParts
from lendfolio.settings.portfolio import PortfolioSettings
from lendfolio.valuation.forecast import EXPOSURE

NODES = 3  # of Gauss and Legendre, for an integrand that is nearly straight
LEAST_CHANCE = 1e-12


@dataclass(frozen=True)
class Loadings:
    """The parts of each loan's own risk. `common` includes `economy`."""

    luck: Floats
    economy: Floats
    common: Floats

    @classmethod
    def independent(cls, risk: Floats) -> Self:
        return cls(risk, np.zeros(len(risk)), np.zeros(len(risk)))

    @classmethod
    def of(cls, loans: pl.DataFrame, settings: PortfolioSettings, like: "Loadings | None" = None) -> Self:
        """From `risk` and `EXPOSURE`. A loan that lacks the latter divides its risk as the median of `like` does."""
        risk = loans["risk"].to_numpy()
        if settings.risk_model == "independent":
            return cls.independent(risk)
        economy, common = np.full((2, loans.height), np.nan)
        if has_exposure(loans):
            pd, loss, error = (loans[name].cast(pl.Float64).to_numpy() for name in EXPOSURE)
            threshold = default_threshold(pd)
            economy = loss * _deviation(threshold, settings.default_correlation)
            common = loss * _deviation(threshold, correlations(pd, threshold, error, settings.default_correlation))
        if (unknown := np.isnan(common)).any():
            for part, share in zip((economy, common), like._typical_shares() if like else (0, 0), strict=True):
                part[unknown] = share * risk[unknown]
        return cls(np.sqrt(np.maximum(risk**2 - common**2, 0)), economy, common)

    def __getitem__(self, rows: np.ndarray) -> "Loadings":
        return Loadings(self.luck[rows], self.economy[rows], self.common[rows])

    def variance(self, amounts: np.ndarray) -> float:
        """Of the yearly gain on these amounts."""
        return float(amounts**2 @ self.luck**2 + (amounts @ self.common) ** 2)

    def risk(self, amounts: np.ndarray) -> float:
        return float(np.sqrt(self.variance(amounts)) / amounts.sum())

    def parts(self, amounts: np.ndarray) -> RiskParts:
        shares = amounts / amounts.sum()
        economy, common = float(shares @ self.economy), float(shares @ self.common)
        model = float(np.sqrt(max(common**2 - economy**2, 0)))
        return {"luck": float(np.linalg.norm(shares * self.luck)), "economy": economy, "model": model}

    def _typical_shares(self) -> tuple[float, float]:
        """`economy` and `common`, over the whole risk."""
        risk = np.hypot(self.luck, self.common)
        if not (risky := risk > 0).any():
            return 0.0, 0.0
        return float(np.median(self.economy[risky] / risk[risky])), float(np.median(self.common[risky] / risk[risky]))


def has_exposure(loans: pl.DataFrame) -> bool:
    return set(EXPOSURE) <= set(loans.columns)


def default_threshold(pd: Floats) -> Floats:
    """Φ⁻¹(pd), kept finite."""
    from scipy.special import ndtri

    return ndtri(np.clip(pd, LEAST_CHANCE, 1 - LEAST_CHANCE))


def correlations(pd: Floats, threshold: Floats, hazard_error: Floats, correlation: float) -> Floats:
    """Each loan's ρ_i."""
    survival = 1 - np.clip(pd, LEAST_CHANCE, 1 - LEAST_CHANCE)
    shift = hazard_error * -survival * np.log(survival) * np.sqrt(2 * np.pi) * np.exp(threshold**2 / 2)
    variance = correlation / (1 - correlation) + shift**2
    return variance / (1 + variance)


def _deviation(threshold: Floats, correlation: Floats | float) -> Floats:
    """sd(p(Z)). Its square is Φ₂(k, k; ρ) − Φ(k)² = ∫ exp(−k² / (1 + r)) / (2π √(1 − r²)) dr, from 0 to ρ."""
    top, variance = np.arcsin(correlation), np.zeros(len(threshold))  # r = sin θ removes the root
    for node, weight in zip(*np.polynomial.legendre.leggauss(NODES), strict=True):
        variance += weight * np.exp(-(threshold**2) / (1 + np.sin(top * (node + 1) / 2)))
    return np.sqrt(variance * top / (4 * np.pi))
