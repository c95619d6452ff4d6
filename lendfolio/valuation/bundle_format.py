"""The formats in which bundles have been stored.

A stored bundle is named by its checksum, in registries and in order lists, so it is never rewritten. Reading it
converts it into the present form, and it is then scored like any other.
"""

from itertools import takewhile
from pathlib import Path

import numpy as np
import polars as pl

from lendfolio.errors import ModelError
from lendfolio.files import read_json
from lendfolio.formats import Content, Format
from lendfolio.risk.reference import reference_loan
from lendfolio.storage import format_of, retrieve
from lendfolio.valuation.card import Card


def _from_format_1(state: Content) -> Content:
    design = state["model"]["design"]
    # Its calendar moved by the quarter throughout, with a spread of 0.25 that was not estimated.
    calendar = {"drift": 0.25 / 3**0.5, "noise": 0.0, "recent_months": 0, "memory": 0.95}
    design["baseline"] = calendar | design.pop("clock")
    design["cliffs"] = {}
    design["encoder"] |= {"directions": {}, "least_income": 0.0}  # as it was fitted
    _learn_claimed_verifiable(state["model"])
    _find_reference_loan(state["model"], state["reference"])
    members, *_, columns = state["model"]["features"].shape  # its experts were linear, and nothing faded
    state["model"] |= {"hidden": np.zeros((members, 0, columns), "f"), "fading": np.zeros((members, 2), "f")}
    # Only the card counted the defaults. Without one, assume the fewest that training took.
    state["model"]["support"]["defaults"] = state["card"].get("statuses", {}).get("defaulted", 10)
    if card := state["card"]:
        card["correction"], card["validation"]["hidden_units"] = None, 0
        card["effects"] = [effect | {"measure": "hazard"} for effect in card["effects"]]
        if "settings" in card:
            card["settings"]["model"] |= {"confirmed_features": [], "hidden_units": None, "device": "cpu"}
            card["settings"]["history"]["fee_free_payoff_months"] = 0
    return state


def _find_reference_loan(model: Content, sample: pl.DataFrame) -> None:
    """Format 1 kept only an average of the design, but the sample of the history that it kept for drift will serve."""
    sample = sample.drop("pd", "expected_return")
    if "term_months" not in sample:  # it was no feature, as in a book with one term
        sample = sample.with_columns(term_months=min(map(int, model["support"]["oldest_age"])))
    model["reference_loan"] = reference_loan(sample, sample.columns)
    del model["average_loan"]


def _learn_claimed_verifiable(model: Content) -> None:
    """Format 1 knew Prosper's `claimed_verifiable` as `verified`, so that level's weights serve for both."""
    encoder, known = model["design"]["encoder"], model["support"]["levels"].get("income_verification", [])
    levels = encoder["levels"].get("income_verification", [])
    if "verified" in known and "source_verified" not in known:
        known.append("claimed_verifiable")
    if "verified" not in levels or "source_verified" in levels:  # which only Lending Club has
        return
    # The design's columns: the numbers' slopes, bends and blanks, then each category's levels.
    column = sum(1 + len(number["bends"]) + number["may_be_missing"] for number in encoder["numbers"].values())
    column += sum(map(len, takewhile(lambda earlier: earlier is not levels, encoder["levels"].values())))
    column += levels.index("verified")
    levels.insert(levels.index("verified"), "claimed_verifiable")
    model["features"] = np.insert(model["features"], column, model["features"][..., column], axis=-1)


BUNDLE = Format("model", [_from_format_1], ModelError)


def read_card(bundle: Path) -> Card:
    """A stored bundle's card. Only an earlier format needs the rest of the bundle to be read."""
    is_current = format_of(bundle) == BUNDLE.current
    card: Card = (read_json(bundle / "state.json") if is_current else retrieve(bundle, BUNDLE))["card"]
    return card
