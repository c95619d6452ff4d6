"""Why a request is out of reach, found by lifting each limit in turn, and what would work."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from lendfolio.errors import InfeasibleError
from lendfolio.loans.money import money
from lendfolio.portfolio.groups import label_of
from lendfolio.portfolio.listings import tally
from lendfolio.portfolio.market import Market

Best = Callable[[Market], float]
Lift = Callable[[Market], Market]  # changes what a market is made from

NEEDS = "what the listings still need"
UNLIMITED = 1e15


def target_missed(market: Market, request: str, notes: int, most: float, most_in: Best) -> InfeasibleError:
    """`most` is the best rate on offer here, and `most_in` finds that of another market."""
    return InfeasibleError(
        f"{request} is out of reach: the most these listings offer for {money(notes * market.settings.note)} is "
        f"{rounded_down(most)}. {_explained(market, most, most_in, rounded_down)}"
    )


def risk_missed(market: Market, max_risk: float, least: float, least_in: Best) -> InfeasibleError:
    counting = ", counting what is already held," if market.held else ""
    return InfeasibleError(
        f"A risk of {max_risk:.3%} is out of reach: the least these listings allow{counting} is {rounded_up(least)}. "
        + _explained(market, -least, lambda other: -least_in(other), lambda safety: rounded_up(-safety))
    )


def rounded_down(rate: float) -> str:
    """So that asking for it works."""
    return f"{math.floor(rate * 1e4 + 1e-9) / 1e4:.2%}"


def rounded_up(risk: float) -> str:
    return f"{math.ceil(risk * 1e5 - 1e-9) / 1e5:.3%}"


def _explained(market: Market, best: float, best_in: Best, spell: Callable[[float], str]) -> str:
    """The limits without which more than `best` is on offer, the greatest first, and the remedy."""

    def causes_among(limits: dict[str, list[Lift]]) -> dict[str, str]:
        offers = sorted(((best_in(_without(market, lifted)), name) for name, lifted in limits.items()), reverse=True)
        return {name: spell(offer) for offer, name in offers if offer > best and spell(offer) != spell(best)}

    limits = _limits(market)
    singly = {name: [lift] for name, lift in limits.items()}
    causes = causes_among(singly) or causes_among({"the limits taken together": list(limits.values())})
    sentences = []
    if causes:
        *greater, last = (f"{name} (otherwise {offer})" for name, offer in causes.items())
        sentences.append(f"The causes are {', '.join(greater)} and {last}." if greater else f"The cause is {last}.")
    if market.left_out:
        sentences.append(f"Left out: {tally(market.left_out)}.")
    remedies = [f"Ask for {spell(best)}"]
    remedies += ["loosen a limit"] if causes.keys() - {NEEDS} else []
    remedies += ["invest less"] if NEEDS in causes else ["wait for other listings"]
    return " ".join([*sentences, ", or ".join(remedies) + "."])


def _limits(market: Market) -> dict[str, Lift]:
    """Each limit in force, and how to lift it."""
    settings = market.settings
    limits: dict[str, Lift] = {f"the cap by {label_of(name)}": partial(_uncapped, name) for name in settings.group_caps}
    limits[f"the cap of {money(settings.loan_cap)} for one loan"] = partial(_setting, max_per_loan=UNLIMITED)
    limits[NEEDS] = lambda it: replace(it, scores=it.scores.with_columns(available=UNLIMITED))
    if settings.least_notes > 1:
        limits[f"the minimum stake of {money(settings.smallest_order)}"] = partial(_setting, min_stake=None)
    if settings.where:
        limits["the filter"] = partial(_setting, where=None)
    if market.constraints:
        limits["what your own constraints ask"] = lambda it: replace(it, constraints=None)
    return limits


def _setting(market: Market, **changes: Any) -> Market:
    return replace(market, settings=market.settings.model_copy(update=changes))


def _uncapped(column: str, market: Market) -> Market:
    return replace(market, settings=market.settings.without_caps([column]))


def _without(market: Market, lifts: list[Lift]) -> Market:
    market = _setting(market, max_per_loan=market.settings.loan_cap)  # which would otherwise follow the minimum stake
    for lift in lifts:
        market = lift(market)
    return Market.of(market.scores, market.settings, market.owned, market.forecast, market.constraints)
