"""What each column of a loan adds to the log of its lifetime PD, against the reference loan's.

Column j's own effect is what log PD would lose if that column alone took the reference's value, with the ratios,
cliffs and cluster posteriors that follow from it:

    e_j = log PD(x) − log PD(x with x_j from the reference).

The term's is exact, as it changes the months at risk, and the others' come from `Response`. Effects interact, so they
miss the whole distance D = log PD(x) − log PD(reference) by a little, which is shared out by their size:

    c_j = e_j + (D − Σ e) × |e_j| / Σ |e|,   so that Σ c_j = D.

The reference is issued in the loan's own month, so the economy is no part of D.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from lendfolio.risk import inputs
from lendfolio.risk.design import Design
from lendfolio.risk.experts import Experts
from lendfolio.risk.reference import ReferenceLoan
from lendfolio.risk.response import Response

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
    on_usual_term, term_rows = both[:, other], encoder.rows.get(TERM, [])
    on_usual_term[term_rows] = typical_matrix[term_rows]
    months, month_of_loan = np.unique(issued, return_inverse=True)
    # One pass serves the loans, those of them that need the reference's term, and the reference in each month.
    response = Response.of(
        members,
        design.baseline,
        np.hstack([matrix, design.completed(on_usual_term), typical_matrix.repeat(len(months), axis=1)]),
        terms=np.append(terms, np.full(len(other) + len(months), usual_term)),
        issued=np.concatenate([issued, issued[other], months]),
    )
    of_loans, with_usual_term, of_reference = np.split(response.log_pd(), [count, count + len(other)])

    response = response.head(count)
    effects = {
        column: of_loans - response.log_pd_after(rows, change)
        for column, rows, change in _changes(design, table, matrix, typical, typical_matrix)
    }
    effects[TERM] = np.zeros(count, np.float32)
    effects[TERM][other] = of_loans[other] - with_usual_term
    own = np.stack(list(effects.values()))
    missed, size = of_loans - of_reference[month_of_loan] - own.sum(0), np.abs(own)
    shared_out = own + missed * size / np.maximum(size.sum(0), np.finfo(np.float32).tiny)
    return Contributions(*(pl.DataFrame(dict(zip(effects, each, strict=True))) for each in (own, shared_out)))


def _changes(
    design: Design, table: pl.DataFrame, matrix: np.ndarray, typical: pl.DataFrame, typical_matrix: np.ndarray
) -> Iterator[tuple[str, list[int], np.ndarray]]:
    """For each column but the term: the rows of the design that its typical value would change, and by how much."""
    encoder, clusters = design.encoder, design.gate_clusters
    posterior_rows = [row for row, column in enumerate(design.columns) if column.kind == "cluster"]
    for column, features in encoder.dependants.items():
        if column == TERM:
            continue
        moved: dict[int, np.ndarray] = {}
        for name in features:
            if inputs.sources(name) == [column]:
                encoded = typical_matrix[encoder.rows[name]]
            else:
                replaced = table.lazy().with_columns(pl.lit(typical[column][0], pl.Float64).alias(column))
                encoded = encoder.encode(name, replaced.select(inputs.DERIVED[name][1]).collect().to_series())
            moved |= dict(zip(encoder.rows[name], encoded, strict=True))
        if clustered := [row for row in clusters.slopes if row in moved]:
            slopes = matrix[: len(encoder.numbers)].copy()
            for row in clustered:
                slopes[row] = moved[row]
            moved |= dict(zip(posterior_rows, clusters.posteriors(slopes), strict=True))
        if (touched := np.flatnonzero(np.isin(design.cliffs.rows, list(moved)).any(axis=1))).size:
            encoded = matrix[: len(encoder.columns)].copy()
            for row in moved.keys() & set(design.cliffs.rows.flat):
                encoded[row] = moved[row]
            moved |= dict(zip(len(encoded) + touched, design.cliffs[touched].indicators(encoded), strict=True))
        yield column, list(moved), np.stack([values - matrix[row] for row, values in moved.items()])
