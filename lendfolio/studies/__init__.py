"""The two papers' experiments and a walk-forward backtest. Each name is imported on first use."""

from importlib import import_module
from typing import Any

_HOMES = {
    "Study": "study",
    "compare_models": "models",
    "compare_strategies": "folds",
    "backtest": "walk_forward",
    **dict.fromkeys(("Strategy", "View", "Optimiser", "Lendfolio"), "strategy"),
    **dict.fromkeys(("EveryLoan", "ByGrade", "SafestFirst", "HighestRateFirst"), "baselines"),
    **dict.fromkeys(("RatingBased", "BorrowerKernel", "MultiAttribute", "MultiKernel"), "paper_strategies"),
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
