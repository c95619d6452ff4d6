"""The censored likelihood against a loop over loan-months, and its gradient against finite differences."""

import math
from datetime import date

import numpy as np
import polars as pl
import pytest
import torch

from lendfolio.loans import observe
from lendfolio.risk import training_set
from lendfolio.risk.experts import DEFAULT, GATE, PREPAY, ROUNDING, Experts, by_cell, log_likelihood, single_threaded
from lendfolio.risk.fitting import _objective
from lendfolio.risk.prior import Choice, Prior
from lendfolio.risk.training_set import TrainingSet

# Status, term, and the loan's age at its last payment.
HISTORIES = {
    "current": ("current", 36, 14),
    "current, on a longer term": ("current", 60, 40),
    "current in its last month": ("current", 36, 36),
    "current, with no payment due yet": ("current", 36, None),
    "late": ("late", 36, 10),
    "late for its last payment": ("late", 36, 35),
    "late, and never paid": ("late", 60, None),
    "prepaid": ("repaid", 36, 12),
    "prepaid in the month of issue": ("repaid", 36, 0),
    "prepaid a month early": ("repaid", 36, 35),
    "prepaid at the age of another term": ("repaid", 60, 36),
    "repaid at term": ("repaid", 36, 36),
    "repaid after term": ("repaid", 36, 38),
    "defaulted": ("defaulted", 60, 8),
    "defaulted on its last payment": ("defaulted", 36, 35),
    "defaulted after term": ("defaulted", 36, 37),
    "defaulted, and never paid": ("defaulted", 36, None),
}


def month_count(day):
    return day.year * 12 + day.month - 1


def first_day(months):
    return date(months // 12, months % 12 + 1, 1)


@pytest.fixture(scope="module")
def histories(market):
    """Simulated borrowers, given one of the histories each."""
    loans = market.book().head(len(HISTORIES))
    now, rows = month_count(loans["snapshot_date"].max()), []
    for status, term, age in HISTORIES.values():
        months_since_paying = {"current": 0, "late": 2, "repaid": 3, "defaulted": 6}[status]
        last_paid = now - months_since_paying
        rows.append(
            {
                "status": status,
                "term_months": term,
                "issue_date": first_day(last_paid - (age or 0)),
                "last_payment_date": None if age is None else first_day(last_paid),
                "days_late": None,
            }
        )
    return observe(loans.with_columns(pl.DataFrame(rows, schema={name: loans.schema[name] for name in rows[0]})))


@pytest.fixture(scope="module")
def member(fitted):
    """Fitted weights, shaken so that the experts differ and every column and curve matters."""
    generator = torch.Generator().manual_seed(0)
    first = fitted.model.members_[0]
    parts = first.features, torch.zeros(4, first.features.shape[-1]), first.time
    shaken = (part + 0.1 * torch.randn(part.shape, generator=generator) for part in parts)
    return Experts(*shaken, fading=torch.tensor([0.02, 0.05]))


def loan_months(loan):
    """For each month in which the loan was at risk: its age, and how much of a default and a prepayment it had."""
    term, last_payment = loan["term_months"], loan["last_payment_date"] or loan["issue_date"]
    paid = month_count(last_payment) - month_count(loan["issue_date"])
    if loan["status"] == "current":
        last, default, prepay = paid, 0, 0
    elif loan["status"] == "repaid":
        last, default, prepay = max(paid, 1), 0, paid < term
    else:
        last, default, prepay = paid + 1, loan["default_chance"] if loan["status"] == "late" else 1, 0
    last = min(last, term)
    return [(age, default, prepay) if age == last else (age, 0, 0) for age in range(1, last + 1)]


def plain_log_likelihood(loan, inputs, baseline, member):
    features, hidden, time, fading = (member.get_buffer(name).double().numpy() for name in Experts.WEIGHTS)
    interactions = [sum((-1) ** j * math.hypot(ROUNDING, unit @ inputs) for j, unit in enumerate(hidden)), 0]
    term = loan["term_months"]
    curves = baseline.curves(np.array([term]), np.array([month_count(loan["issue_date"])]))[:, 0]
    odds = [math.exp(gate @ inputs) for gate in features[GATE]]
    likelihood = 0
    for expert, expert_odds in enumerate(odds):
        chance = expert_odds / sum(odds)
        for age, default, prepay in loan_months(loan):
            default_hazard, prepay_hazard = (
                math.exp(time[risk, expert] @ curves[:, age - 1])
                * (1 + math.expm1(features[risk, expert] @ inputs + interactions[risk]) * math.exp(-fading[risk] * age))
                for risk in (DEFAULT, PREPAY)
            )
            # An event falls halfway through its month. Defaults come first, and nothing is prepaid in the last month.
            chance *= default_hazard**default * math.exp(-default_hazard * (1 - default / 2))
            if age < term:
                chance *= prepay_hazard**prepay * math.exp(-prepay_hazard * (1 - default) * (1 - prepay / 2))
        likelihood += chance
    return math.log(likelihood)


def plain_and_fast(book, design, member):
    """Each loan's log-likelihood, both ways. One with no weight in the fit counts for nothing."""
    inputs = design.matrix(book).astype(np.float16).astype(float).T  # the precision at which training keeps them
    loans = zip(book.iter_rows(named=True), inputs, strict=True)
    plain = [plain_log_likelihood(loan, row, design.baseline, member) for loan, row in loans]
    data = TrainingSet.of(book, design)
    cells = by_cell(member.baselines(data.curves))
    fast = [log_likelihood(member(chunk.design.float()), cells, chunk) * (chunk.weight > 0) for chunk in data.chunks]
    return plain, torch.cat(fast).tolist()


def test_every_kind_of_history_has_the_likelihood_of_its_loan_months(histories, fitted, member):
    assert histories.filter(status="late")["default_chance"].is_between(0, 1, closed="none").all()
    plain, fast = (
        dict(zip(HISTORIES, each, strict=True)) for each in plain_and_fast(histories, fitted.model.design_, member)
    )
    assert fast == pytest.approx(plain, rel=1e-5, abs=1e-5)


def test_a_book_in_several_chunks_has_the_likelihood_of_its_loan_months(market, fitted, member, monkeypatch):
    monkeypatch.setattr(training_set, "CHUNK", 100)
    book = observe(market.book()).gather_every(15)
    assert set(book["status"]) == {"current", "late", "repaid", "defaulted"}
    plain, fast = plain_and_fast(book, fitted.model.design_, member)
    assert fast == pytest.approx(plain, rel=1e-5, abs=1e-5)


@pytest.mark.parametrize("choice", [Choice(experts=1), Choice(experts=3, units=2)])
def test_the_gradient_matches_central_differences(market, fitted, monkeypatch, choice):
    monkeypatch.setattr(training_set, "CHUNK", 300)
    data = TrainingSet.of(observe(market.book()).gather_every(10), fitted.model.design_)
    assert len(data.chunks) > 1
    prior, rng = Prior(data, choice), np.random.default_rng(0)
    point = rng.normal(size=len(prior.steps))

    # Directions within each part of the weights, so that an error in a small part cannot hide behind a large one.
    sizes = [block.step.numel() for block in prior.blocks.values() if block.step.numel()]
    part = np.repeat(np.arange(len(sizes)), sizes)
    directions = np.array(
        [rng.normal(size=len(point)) * (part == each) for each in range(len(sizes)) for _ in range(6)]
    )
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)

    def loss(at):
        return _objective(at, prior, data)[0]

    step = 0.1  # long enough to drown the rounding of a loss in single precision
    with single_threaded():
        _, gradient = _objective(point, prior, data)
        slopes = [(loss(point + step * each) - loss(point - step * each)) / (2 * step) for each in directions]
    assert np.abs(slopes).mean() > 0.5, "the point is too near the optimum to test anything"
    assert directions @ gradient == pytest.approx(slopes, abs=0.005)
