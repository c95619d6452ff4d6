"""Reasons and known directions, against the PD that scoring gives when a loan is changed."""

import re
import tarfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from lendfolio import Bundle
from lendfolio.reading import read_loans
from lendfolio.risk import cliffs, inputs
from lendfolio.risk.contributions import Contributions
from lendfolio.risk.reasons import reasons
from lendfolio.simulator import Marketplace

REASON = re.compile(r"(.+?): (.+) \((raises|lowers) risk\)")
ROUNDING = 2e-4  # in log PD, which is summed in single precision


@pytest.fixture(scope="module")
def simulated(fitted, market):
    return fitted, market.open_listings()


@pytest.fixture(scope="module")
def flexible(quick):
    """With hidden units and cliffs."""
    market = Marketplace(loans=40_000, listings=200, months=60, investors=0)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cliffs, "PROOF", 8)
        bundle = Bundle.fit(market.book(), model=quick.model_copy(update={"hidden_units": 4}))
    assert np.count_nonzero(bundle.model.design_.cliffs.directions) > 2
    return bundle, market.open_listings()


@pytest.fixture(scope="module")
def real(real_data, quick):
    book, listings = (
        read_loans(real_data / "lendingclub" / name).loans for name in ("loans_2007_2011.csv.gz", "listings_2017.csv")
    )
    return Bundle.fit(book, listings, model=quick), listings


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(Path(__file__).parents[1] / "releases/0.1.0.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    listings = read_loans(folder / "work/data/raw/listings/listings.csv").loans
    return Bundle.load(folder / "work/models/champion/bundle"), listings


@pytest.fixture(params=["simulated", "flexible", "real"])
def constrained(request):
    bundle, listings = request.getfixturevalue(request.param)
    return bundle.model, listings.head(100)


@pytest.fixture(params=["simulated", "flexible", "real", "released"])
def explained(request):
    """The listings, and copies of some with each column blank in turn."""
    bundle, listings = request.getfixturevalue(request.param)
    optional = [name for name in bundle.model.features if name not in ("term_months", "requested_amount")]
    blanks = [changed(listings.head(20), {name: None}) for name in optional]
    return bundle.model, pl.concat([listings, *blanks])


def changed(loans, values):
    return loans.with_columns(pl.lit(value, loans.schema[name]).alias(name) for name, value in values.items())


def log_pd(model, loans):
    return np.log(model.lifetimes(loans).pd)


def along(model, loans, name, values):
    """Log PD, as values × loans."""
    return log_pd(model, pl.concat(changed(loans, {name: value}) for value in values)).reshape(len(values), -1)


def largest_fall(logs):
    return (np.maximum.accumulate(logs) - logs).max()


def test_contributions_add_up_to_the_distance_from_the_reference_loan(explained):
    model, loans = explained
    distance = log_pd(model, loans) - log_pd(model, changed(loans, model.reference_loan_))
    assert distance.std() > 0.2
    assert model.contributions(loans).shared_out.to_numpy().sum(axis=1) == pytest.approx(distance, abs=ROUNDING)


def test_giving_a_column_the_references_value_undoes_what_its_reason_says(explained):
    model, loans = explained
    columns, as_listed = {inputs.describe(name).label: name for name in model.reference_loan_}, log_pd(model, loans)
    added = {
        name: as_listed - log_pd(model, changed(loans, {name: value})) for name, value in model.reference_loan_.items()
    }
    checked = 0
    for row, text in enumerate(model.explain(loans)["reasons"]):
        for reason in filter(None, text.split("; ")):
            label, value, way = REASON.fullmatch(reason).groups()
            name = columns[label]
            assert value == inputs.spell(name, loans[name][row])
            assert added[name][row] * (1 if way == "raises" else -1) > 0.01, reason
            checked += 1
    assert checked > 3 * loans.height


def test_the_reference_loan_has_no_reasons(explained):
    model, loans = explained
    assert model.explain(changed(loans.head(1), model.reference_loan_))["reasons"].to_list() == [""]


def test_a_flexible_model_is_stored_whole(flexible, tmp_path):
    bundle, listings = flexible
    bundle.save(tmp_path)
    assert Bundle.load(tmp_path).score(listings).equals(bundle.score(listings))


def test_no_listings_have_no_reasons(simulated):
    bundle, listings = simulated
    assert bundle.score(listings.head(0))["reasons"].to_list() == []


def test_a_blank_counts_under_its_own_column_with_its_ratios(constrained):
    model, loans = constrained
    blank = changed(loans.head(1), model.reference_loan_ | {"annual_income": None})
    (parts,) = model.contributions(blank).shared_out.to_dicts()
    distance = log_pd(model, blank) - log_pd(model, changed(blank, model.reference_loan_))
    assert parts.pop("annual_income") == pytest.approx(distance[0], abs=ROUNDING)
    assert list(parts.values()) == pytest.approx([0] * len(parts), abs=ROUNDING)


def test_a_longer_term_raises_risk(real):
    bundle, listings = real
    said = bundle.score(listings.filter(term_months=60))["reasons"]
    assert said.str.contains("term in months: 60 (raises risk)", literal=True).mean() > 0.9
    assert not said.str.contains("term in months: 60 (lowers risk)", literal=True).any()


def test_a_themes_total_goes_to_a_member_that_points_its_way():
    loans = pl.DataFrame({"requested_amount": [30_000.0] * 3, "installment": [900.0] * 3})
    effects = pl.DataFrame({"requested_amount": [-0.3, -0.1, 0.012], "installment": [0.1, 0.3, 0.012]})
    assert reasons(loans, Contributions(effects, effects)).to_list() == [
        "amount asked for: 30,000 (lowers risk)",
        "monthly payment: 900 (raises risk)",
        "",
    ]


def test_pd_never_moves_against_a_known_direction(constrained):
    model, loans = constrained
    numbers = model.design_.encoder.numbers
    known = {name: way for name, way in inputs.DIRECTIONS.items() if name in numbers and name in model.features}
    assert {"interest_rate", "annual_income", "credit_score", "inquiries_6m"} <= set(known)
    for name, way in known.items():
        values = [0, *numbers[name].values[::2], numbers[name].values[-1], 3 * numbers[name].values[-1]]
        assert largest_fall(along(model, loans, name, values[::way])) < ROUNDING, name


def test_a_worse_sub_grade_never_lowers_pd(real):
    bundle, listings = real
    sub_grades = [f"{grade}{step}" for grade in "ABCDEFG" for step in range(1, 6)]
    assert largest_fall(along(bundle.model, listings.head(100), "sub_grade", sub_grades)) < ROUNDING


@pytest.mark.parametrize("name", ["months_since_delinquency", "months_since_public_record"])
def test_never_is_no_worse_than_long_ago(real, name):
    bundle, listings = real
    assert name in bundle.model.features
    assert largest_fall(along(bundle.model, listings.head(100), name, [None, 200, 60, 12, 1])) < ROUNDING


def test_a_book_that_says_the_opposite_leaves_a_known_direction_flat(market, quick):
    """The same evidence, in a column of no known direction, is learnt."""
    book, listings = market.book(), market.open_listings().head(50)
    mirrored = (8 - pl.col("inquiries_6m")).clip(0)
    moved = {}
    for name in ("inquiries_6m", "mortgages"):
        loans, offered = (table.with_columns(mirrored.alias(name)) for table in (book, listings))
        excluded = () if name == "inquiries_6m" else ("inquiries_6m",)
        model = Bundle.fit(loans, model=quick.model_copy(update={"exclude_features": excluded})).model
        moved[name] = largest_fall(along(model, offered, name, range(9)))
    assert moved["mortgages"] > 0.05
    assert moved["inquiries_6m"] < ROUNDING


@pytest.mark.parametrize("kept", [("interest_rate", "credit_score"), ("requested_amount", "credit_history_months")])
def test_a_model_with_only_known_directions_or_with_none_is_explained(market, quick, kept):
    book, listings = market.book().gather_every(3), market.open_listings()
    excluded = tuple(name for name in inputs.allowed(book) if name not in kept)
    model = Bundle.fit(book, model=quick.model_copy(update={"exclude_features": excluded})).model
    distance = log_pd(model, listings) - log_pd(model, changed(listings, model.reference_loan_))
    assert model.contributions(listings).shared_out.to_numpy().sum(axis=1) == pytest.approx(distance, abs=ROUNDING)


def test_the_cards_effects_are_factors_on_lifetime_pd(real):
    bundle, listings = real
    (term,) = (effect for effect in bundle.card["effects"] if effect["feature"] == "term_months")
    shorter, longer = along(bundle.model, listings, "term_months", [36, 60])
    assert dict(zip(term["values"], term["factors"], strict=True)) == pytest.approx(
        {"36": 1, "60": np.exp((longer - shorter).mean())}, rel=0.15
    )
