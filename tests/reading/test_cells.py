"""Cells that look readable one by one, and would give a wrong figure."""

import polars as pl
import pytest

from lendfolio.errors import InputError
from lendfolio.reading import read_bids, read_table
from lendfolio.reading.cells import holds_numbers


def offers(**columns):
    return pl.DataFrame({"amount": "5000", "term_months": "36", "interest_rate": "10%"} | columns)


def rate_as(**source):
    columns = {"amount": "amount", "term_months": "term_months", "interest_rate": {"column": "interest_rate", **source}}
    return {"kind": "listings", "columns": columns}


@pytest.mark.parametrize(
    ("stated", "kept"),
    [
        ({"mapping": rate_as(unit="percent")}, "12.5"),
        ({"mapping": rate_as(unit="fraction", times=0.01)}, "12.5"),
        ({"mapping": rate_as(unit="fraction")}, "0.125"),
        ({"rate_unit": "percent"}, "12.5"),
        ({"rate_unit": "fraction"}, "0.125"),
    ],
)
def test_a_stated_unit_does_not_cover_rates_in_the_other(read, stated, kept):
    rates = ["12.5", "0.125"] * 10
    reading = read(offers(interest_rate=rates), **stated)
    assert reading.loans["interest_rate"].to_list() == [0.125] * 10
    assert {rates[row - 2] for row in reading.loans["source_row"]} == {kept}


@pytest.mark.usefixtures("small_blocks")
def test_whole_batches_in_the_other_unit_are_refused(read):
    reading = read(offers(interest_rate=["0.125"] * 600 + ["12.5"] * 600), rate_unit="percent")
    assert reading.loans["interest_rate"].to_list() == [0.125] * 600


def test_a_stated_unit_covers_low_and_monthly_rates(loans_of):
    table = offers(interest_rate=["0.9", "1.5"])
    assert loans_of(table, rate_unit="percent")["interest_rate"].to_list() == [0.009, 0.015]
    assert loans_of(table, rate_as(unit="percent", times=12))["interest_rate"].to_list() == [0.108, 0.18]


@pytest.mark.parametrize("amounts", [["$500", "€500"], ["500 SEK", "500 NOK"], ["$500", "US$500", "C$500"]])
def test_mixed_currencies_are_refused_in_every_kind_of_file(read, save, amounts):
    table = offers(amount=amounts, loan_id=[f"L{at}" for at in range(len(amounts))], investor_id="I1")
    for reader in (read, lambda path: read_table(path, {"amount": pl.Float64}), lambda path: read_bids([path])):
        with pytest.raises(InputError, match=r"column 'amount' mixes currencies.*Convert"):
            reader(save(table))


@pytest.mark.usefixtures("small_blocks")
def test_a_second_currency_in_a_later_batch_is_refused(read):
    with pytest.raises(InputError, match=r"'\$500' and '£500'"):
        read(offers(amount=["$500"] * 300 + ["500"] * 600 + ["£500"]))


def test_one_currency_may_be_written_in_several_ways(loans_of):
    table = offers(amount=["€500", "600 EUR", "700"], currency=["EUR", "€", ""])
    assert loans_of(table)["amount"].to_list() == [500, 600, 700]


def test_a_column_that_names_several_currencies_is_refused(read):
    with pytest.raises(InputError, match="column 'Currency' mixes currencies, as in 'EUR' and 'KZT'"):
        read(offers(Currency=["EUR", "KZT"]))


@pytest.mark.parametrize("error", ["#N/A", "#REF!", "#DIV/0!", "#NAME?", "#NV", "#¡VALOR!", "Err:502", "#####"])
@pytest.mark.parametrize(
    ("column", "sound"), [("available", "100"), ("grade", "A"), ("loan_id", "#12"), ("expiry_date", "2024-01-31")]
)
def test_a_spreadsheets_error_in_text_is_refused(read, error, column, sound):
    reading = read(offers(**{column: [sound, error, sound.replace("1", "0", column == "loan_id")]}))
    assert reading.quarantine["source_row"].to_list() == [3]
    assert error in reading.quarantine["reason"].item()


def test_an_error_does_not_make_numbers_a_category():
    assert holds_numbers(pl.Series(["1", "#N/A", None, "2.5"]))


def test_bids_whose_keys_are_errors_are_not_taken_for_repeats(save):
    bids = read_bids([save("key,loan_id,investor_id,amount\n#N/A,1,a,25\n#N/A,2,a,30\n")]).bids
    assert bids["amount"].to_list() == [25, 30]


def test_a_borrower_named_like_a_total_keeps_her_loan(read):
    text = "name,loan_id,amount,term_months,interest_rate\nSuma,L1,500,36,0.1\nAnn,L2,700,36,0.1\nSumme,,1200,,\n"
    reading = read(text)
    assert reading.loans["loan_id"].to_list() == ["L1", "L2"]
    assert reading.quarantine.is_empty()
