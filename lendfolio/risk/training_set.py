"""A book as tensors, ready to be fitted many times."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
import torch
from torch import Tensor

from lendfolio.errors import SettingsError
from lendfolio.loans.timeline import MONTHS_SEEN, month
from lendfolio.parallel import slices, threaded
from lendfolio.risk.design import Design
from lendfolio.risk.experts import Evidence, single_threaded
from lendfolio.settings.model import Device

CHUNK = 16_384
VINTAGE_HALF_LIFE = 18  # months: lending standards change, so older loans count for less


@dataclass(frozen=True)
class TrainingSet:
    design: Design
    curves: Tensor  # of the baseline hazard: curves × cohorts × ages
    chunks: list[Evidence]

    @classmethod
    def of(cls, book: pl.DataFrame, design: Design, device: Device = "cpu") -> Self:
        if device == "cuda" and not torch.cuda.is_available():
            raise SettingsError("model.device is cuda, but torch finds no GPU on this machine. Set it to cpu.")
        terms, issued, cohort = design.baseline.cohorts(book)
        columns = book.select(
            "default_chance",
            seen=MONTHS_SEEN,
            repaid=pl.col("status") == "repaid",
            at_term=pl.col("term_months") == MONTHS_SEEN,
            months_old=month("issue_date").max() - month("issue_date"),
        )
        default, seen, repaid, at_term, months_old = (column.to_numpy() for column in columns)
        prepaid = repaid & ~at_term
        events = np.stack([default, prepaid])[:, None]
        # An event cuts its month short by half on average; a default, or the end of the term, rules out prepaying.
        unexposed = np.stack([default / 2, np.where(at_term, 1, default + prepaid / 2)])[:, None]
        cell = cohort * terms.max() + np.maximum(seen - 1, 0)
        weight = (seen > 0) * 0.5 ** (months_old / VINTAGE_HALF_LIFE)
        # Scaled by defaults, not loans, so that the evidence keeps its strength against the prior in a young book.
        weight *= default.sum() / (default @ weight)

        def chunk(rows: slice) -> Evidence:
            return Evidence(
                torch.from_numpy(design.matrix(book[rows])).to(device, torch.float16),
                torch.tensor(cell[rows], device=device),
                *(torch.tensor(x[..., rows], dtype=torch.float32, device=device) for x in (events, unexposed, weight)),
            )

        with single_threaded():
            chunks = threaded(chunk, slices(book.height, CHUNK))
        return cls(design, torch.from_numpy(design.baseline.curves(terms, issued)).to(device), chunks)

    def __len__(self) -> int:
        return sum(len(chunk.cell) for chunk in self.chunks)

    def sample(self, most: int) -> Tensor:
        """The design of evenly spaced loans."""
        stride = math.ceil(len(self) / most)
        return torch.cat([chunk.design[:, ::stride] for chunk in self.chunks], dim=1).float().cpu()

    def exposure(self) -> Tensor:
        """The weight of the loans that were running in each cell."""
        last_seen = np.sum(
            [np.bincount(chunk.cell.cpu(), chunk.weight.cpu(), self.curves[0].numel()) for chunk in self.chunks], axis=0
        )
        by_cohort_and_age = torch.from_numpy(last_seen).view(self.curves.shape[1:])
        seen_then_or_later = by_cohort_and_age.flip(-1).cumsum(-1).flip(-1)
        return seen_then_or_later.flatten().float()

    def events(self) -> Tensor:
        """The weight of the defaults, and of the prepayments."""
        return torch.stack([chunk.events[:, 0] @ chunk.weight for chunk in self.chunks]).sum(0).clamp(min=1).cpu()
