"""Amounts are added up and compared as they stand, so a column of them must be in one currency."""

from dataclasses import dataclass, field

import polars as pl

from lendfolio.errors import InputError
from lendfolio.reading import spelling
from lendfolio.reading.sheet import Sheet, quoted

# What a sign may stand for. A code stands for itself.
SIGNS = {
    "$": {"usd", "cad", "aud", "brl", "nzd", "sgd", "hkd", "mxn"},
    "us$": {"usd"},
    "a$": {"aud"},
    "c$": {"cad"},
    "r$": {"brl"},
    "€": {"eur"},
    "£": {"gbp"},
    "¥": {"jpy", "cny"},
    "₹": {"inr"},
    "kr": {"sek", "nok", "dkk"},
    "kr.": {"sek", "nok", "dkk"},
    "zł": {"pln"},
}
CURRENCY_COLUMNS = ("currency", "currencycode", "loancurrency", "ccy", "währung", "waehrung", "devise", "moneda")
REMEDY = "Convert the amounts to one currency, or keep each currency in a file and a workspace of its own."


@dataclass
class Currencies:
    """Remembers what each column has shown, because a second currency may come in a later batch."""

    sheet: Sheet
    seen: dict[str, dict[str, str]] = field(default_factory=dict)  # by column, a cell for each sign
    has_checked_names: bool = False

    def check_signs(self, cells: pl.Series) -> None:
        """`cells` are numbers that are not plain."""
        signs = cells.str.normalize("NFKC").str.to_lowercase().str.extract(f"({spelling.CURRENCY})")
        if (clash := self._clash(cells, signs)) is not None:
            raise InputError(f"{clash}. {REMEDY}")

    def check_named(self) -> None:
        """Where a column names each row's currency, the amounts carry no sign."""
        if self.has_checked_names:
            return
        for column in (name for name in CURRENCY_COLUMNS if name in self.sheet.names):
            for batch in self.sheet.batches([column]):
                cells = batch.cells.filter(~pl.col("ragged"))[column].cast(pl.String).unique(maintain_order=True)
                names = cells.str.strip_chars().str.to_lowercase()
                if (clash := self._clash(cells, names.set(names.is_in([*spelling.MISSING, column]), None))) is not None:
                    raise InputError(f"{clash}. {REMEDY} If they are converted already, remove that column.")
        self.has_checked_names = True

    def _clash(self, cells: pl.Series, signs: pl.Series) -> str | None:
        seen = self.seen.setdefault(cells.name, {})
        for at in signs.arg_unique():
            if (sign := signs[at]) is None:
                continue
            for other, example in seen.items():
                if SIGNS.get(sign, {sign}).isdisjoint(SIGNS.get(other, {other})):
                    return (
                        f"{self.sheet.name}: column {quoted(self.sheet.names.get(cells.name, cells.name))} mixes "
                        f"currencies, as in {quoted(example)} and {quoted(cells[at])}"
                    )
            seen.setdefault(sign, cells[at])
        return None
