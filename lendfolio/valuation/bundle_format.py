"""The formats in which bundles have been stored.

A stored bundle is named by its checksum, in registries and in order lists, so it is never rewritten. Reading it
converts it into the present form, and it is then scored like any other.
"""

from pathlib import Path

from lendfolio.errors import ModelError
from lendfolio.files import read_json
from lendfolio.formats import Content, Format
from lendfolio.storage import format_of, retrieve
from lendfolio.valuation.card import Card


def _from_format_1(state: Content) -> Content:
    design = state["model"]["design"]
    design["baseline"] = design.pop("clock")
    if card := state["card"]:
        card["correction"] = None
        if "settings" in card:
            card["settings"]["model"]["confirmed_features"] = []
    return state


BUNDLE = Format("model", [_from_format_1], ModelError)


def read_card(bundle: Path) -> Card:
    """A stored bundle's card. Only an earlier format needs the rest of the bundle to be read."""
    is_current = format_of(bundle) == BUNDLE.current
    card: Card = (read_json(bundle / "state.json") if is_current else retrieve(bundle, BUNDLE))["card"]
    return card
