"""What each column of a loan adds to the log of its lifetime PD, against the reference loan's.

Column j's own effect is what log PD would lose if that column alone took the reference's value, with the ratios and
cluster posteriors that follow from it:

    e_j = log PD(x) − log PD(x with x_j from the reference).

The term's is exact, as it changes the months at risk. The others' are the gradient of log PD at the loan times the
exact change in its design. Effects interact, so they miss the whole distance D = log PD(x) − log PD(reference) by a
little, which is shared out by their size:

    c_j = e_j + (D − Σ e) × |e_j| / Σ |e|,   so that Σ c_j = D.

The reference is issued in the loan's own month, so the economy is no part of D.
"""

from typing import NamedTuple

import numpy as np
import polars as pl
import torch

from lendfolio.risk import inputs
from lendfolio.risk.baseline import TERM_SPAN
from lendfolio.risk.design import Design
from lendfolio.risk.experts import Experts, log_pd
from lendfolio.risk.reference import ReferenceLoan

TERM = "term_months"


class Contributions(NamedTuple):
    """Each is loans × the reference loan's columns."""

    own: pl.DataFrame  # e
    shared_out: pl.DataFrame  # c


def contributions(
    loans: pl.DataFrame, reference: ReferenceLoan, design: Design, members: list[Experts]
) -> Contributions:
    encoder, count = design.encoder, loans.height
    table, typical = encoder.table(loans), encoder.table(pl.DataFrame([reference]))
    both = encoder.transform(pl.concat([table, typical], how="vertical_relaxed"))
    matrix, typical_matrix = np.hsplit(design.completed(both), [count])

    terms, issued, cohort = design.baseline.cohorts(loans)
    terms, issued, usual_term = terms[cohort], issued[cohort], reference[TERM]
    other = np.flatnonzero(terms != usual_term)
    on_usual_term, term_rows = matrix[:, other], encoder.rows.get(TERM, [])
    on_usual_term[term_rows] = typical_matrix[term_rows]
    months, month_of_loan = np.unique(issued, return_inverse=True)
    # One pass serves the loans, those of them that need the reference's term, and the reference in each month.
    logs, gradient = _log_pd(
        design,
        members,
        np.hstack([matrix, on_usual_term, typical_matrix.repeat(len(months), axis=1)]),
        terms=np.append(terms, np.full(len(other) + len(months), usual_term)),
        issued=np.concatenate([issued, issued[other], months]),
    )
    of_loans, with_usual_term, of_reference = np.split(logs, [count, count + len(other)])

    effects = _first_order(table, typical, design, matrix, typical_matrix, gradient[:, :count])
    effects[TERM] = np.zeros(count, np.float32)
    effects[TERM][other] = of_loans[other] - with_usual_term
    own = np.stack(list(effects.values()))
    missed, size = of_loans - of_reference[month_of_loan] - own.sum(0), np.abs(own)
    shared_out = own + missed * size / np.maximum(size.sum(0), np.finfo(np.float32).tiny)
    return Contributions(*(pl.DataFrame(dict(zip(effects, each, strict=True))) for each in (own, shared_out)))


def _log_pd(
    design: Design, members: list[Experts], matrix: np.ndarray, terms: np.ndarray, issued: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    distinct, cohort = np.unique(issued * TERM_SPAN + terms, return_inverse=True)
    issued, terms = np.divmod(distinct, TERM_SPAN)
    arrays = matrix, design.baseline.curves(terms, issued), terms, cohort
    logs, gradient = log_pd(members, *map(torch.from_numpy, arrays))
    return logs.numpy(), gradient.numpy()


def _first_order(
    table: pl.DataFrame,
    typical: pl.DataFrame,
    design: Design,
    matrix: np.ndarray,
    typical_matrix: np.ndarray,
    gradient: np.ndarray,
) -> dict[str, np.ndarray]:
    """For each column but the term: gradient · (the design − the design with that column from the reference)."""
    encoder, effects = design.encoder, {}
    names, slopes = list(encoder.numbers), matrix[: len(encoder.numbers)]
    clusters = slice(len(encoder.columns), -1)
    for column, features in encoder.dependants.items():
        if column == TERM:
            continue
        effects[column], moved_slopes = np.zeros(table.height, np.float32), {}
        for name in features:
            rows = encoder.rows[name]
            if inputs.sources(name) == [column]:
                moved = typical_matrix[rows]
            else:
                replaced = table.lazy().with_columns(pl.lit(typical[column][0], pl.Float64).alias(column))
                moved = encoder.encode(name, replaced.select(inputs.DERIVED[name][1]).collect().to_series())
            effects[column] += np.einsum("cn,cn->n", gradient[rows], matrix[rows] - moved)
            if name in names and names.index(name) in design.gate_clusters.slopes:
                moved_slopes[names.index(name)] = moved[0]
        if moved_slopes:
            changed = slopes.copy()
            for row, slope in moved_slopes.items():
                changed[row] = slope
            shift = matrix[clusters] - design.gate_clusters.posteriors(changed)
            effects[column] += np.einsum("cn,cn->n", gradient[clusters], shift)
    return effects
