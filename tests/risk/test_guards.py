from datetime import date

import numpy as np
import polars as pl
import pytest

from lendfolio import Bundle
from lendfolio.errors import InputError, ModelError
from lendfolio.loans import observe
from lendfolio.reading import read_loans
from lendfolio.risk.guards import fit_encoder


def test_a_feature_that_gives_the_outcome_away_is_named(market, quick):
    book = market.book()
    noise = np.random.default_rng(0).normal(0, 0.3, book.height)
    leaking = book.with_columns(extra_last_score=(pl.col("status") == "defaulted") + pl.Series(noise))
    with pytest.raises(ModelError, match="extra_last_score predicts default implausibly well"):
        Bundle.fit(leaking, model=quick)


def test_too_little_history_is_explained(market):
    with pytest.raises(ModelError, match="Too little history"):
        Bundle.fit(market.book().head(60))
    with pytest.raises(ModelError, match="0 defaults"):
        Bundle.fit(market.book().filter(pl.col("status").is_in(["repaid", "current"])))


def test_a_small_book_with_constant_and_empty_columns_gets_sound_scores(market):
    book = market.book().gather_every(12).with_columns(open_accounts=7.0, public_records=pl.lit(None, pl.Float64))
    bundle = Bundle.fit(book)
    chances = bundle.score(market.open_listings().with_columns(purpose=pl.lit("moon_landing")))["pd"]
    assert "open_accounts" in bundle.card["left_out"]
    assert 0.005 < chances.min() < chances.max() < 0.9


def test_training_uses_only_what_the_listings_have(fitted, market, quick):
    listings = market.open_listings().drop("credit_score")
    with pytest.raises(InputError, match="credit_score"):
        fitted.score(listings)
    bundle = Bundle.fit(market.book().gather_every(3), listings, model=quick)
    assert bundle.card["left_out"]["credit_score"] == "the listings do not have it"
    assert bundle.score(listings)["pd"].is_between(0, 1).all()


def test_a_model_of_simulated_loans_flags_real_ones(fitted, market):
    real = market.open_listings().with_columns(pl.col("loan_id").str.strip_prefix("sim-"))
    assert fitted.score(real)["flags"].str.starts_with("outside the history").all()


def test_real_joint_applications_and_high_debt_ratios_are_flagged(real_data, quick):
    book, listings = (
        read_loans(real_data / "lendingclub" / name).loans for name in ("loans_2007_2011.csv.gz", "listings_2017.csv")
    )
    scores = Bundle.fit(book, listings, model=quick).score(listings)
    strange = (pl.col("application_type") == "joint") | (pl.col("debt_to_income") > 0.4)
    assert scores.filter(strange)["flags"].str.starts_with("outside the history").all()
    assert (scores["flags"] == "").mean() > 0.7


def test_prospers_eras_disagree(real_data):
    eras = Bundle.fit(read_loans(real_data / "prosper/loans_sample.csv.gz").loans).card["eras"]
    assert "2008" < eras["from"] < "2010"
    assert eras["before"] < 0 < eras["after"]


def test_a_flags_kind_and_not_its_text_puts_a_listing_outside_the_history(fitted, market):
    listings = market.open_listings().filter(term_months=60).head(3)
    odd = {"purpose": ["car", "x; outside the history: y", "car"], "annual_income": [60_000.0, 60_000.0, 1e9]}
    scores = fitted.score(listings.update(pl.DataFrame(odd)))
    young = "extrapolated:term_months"
    assert scores.select("flag_codes", "outside_history").rows() == [
        (young, False),
        (f"new_value:purpose; {young}", True),
        (f"beyond_range:annual_income; {young}", True),
    ]
    assert scores["flags"].str.split("; ").list.len().to_list() == [1, 2, 2]


def with_later_score(book, strength, name="extra_score"):
    noise = pl.Series(np.random.default_rng(1).normal(0, 1, book.height))
    return book.with_columns((noise - strength * (pl.col("status") == "defaulted")).alias(name))


def test_a_feature_far_better_than_all_the_others_together_is_named_unless_it_is_confirmed(market, quick):
    book = with_later_score(market.book(), 1.3).with_columns(extra_top_of_band=pl.col("extra_score") + 0.01)
    with pytest.raises(ModelError, match="extra_score predicts default far better than all the other features"):
        Bundle.fit(book, model=quick)
    confirmed = quick.model_copy(update={"confirmed_features": ("extra_score", "extra_top_of_band")})
    assert "extra_score" in Bundle.fit(book, model=confirmed).card["features"]


def test_a_feature_that_tells_only_of_old_loans_is_named(market, quick):
    book = with_later_score(market.book(date(2031, 1, 1)), 1.2 * (pl.col("issue_date").dt.year() < 2023))
    with pytest.raises(ModelError, match="extra_score predicts default much better for old loans"):
        Bundle.fit(book, model=quick)


def test_a_strong_score_that_the_rate_was_set_by_is_no_leak(market):
    book = with_later_score(observe(market.book()), 1.3)
    book = book.with_columns(interest_rate=(0.15 - 0.02 * pl.col("extra_score")).round(2))
    assert "extra_score" in fit_encoder(book).required


def test_a_loans_size_is_learnt_and_checked_though_the_book_gives_only_its_amount(market, quick):
    book, listings = (
        loans.drop("requested_amount", "installment") for loans in (market.book(), market.open_listings().head(2))
    )
    listings = listings[[0, 0]].with_columns(amount=pl.Series([5000.0, 500_000.0]))
    scores = Bundle.fit(book, listings, model=quick).score(listings)
    assert scores["pd"][1] > 1.1 * scores["pd"][0]
    assert scores["outside_history"].to_list() == [False, True]


def test_a_protected_attribute_is_refused_from_python_too(market):
    with pytest.raises(InputError, match="extra_nationality"):
        Bundle.fit(market.book().with_columns(extra_nationality=pl.col("state")))
