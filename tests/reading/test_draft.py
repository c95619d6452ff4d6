from contextlib import suppress
from datetime import date

import polars as pl
import pytest
import yaml
from click.testing import CliRunner
from polars.testing import assert_frame_equal

from lendfolio.cli.inspect import inspect
from lendfolio.errors import InputError, SettingsError
from lendfolio.reading import DataSettings, draft_for

LOANS = {
    "date": ["2020-01-15", "2020-02-20"],
    "amount": [1200, 7200],
    "duration": [12, 36],
    "rate": [12, 6],
    "status": ["Paid off", "Paid off"],
}


@pytest.fixture
def drafted(save):
    """The columns of the draft for LOANS with some changes, and what it still needs."""

    def draft(**changes):
        found = draft_for([save(pl.DataFrame(LOANS | changes))], DataSettings())
        return yaml.safe_load(found.text)["columns"], " ".join(found.still_needed)

    return draft


@pytest.fixture
def write_draft(tmp_path):
    def written(path):
        with suppress(InputError):
            CliRunner().invoke(inspect, [str(path), "--draft", str(tmp_path / "draft.yaml")], catch_exceptions=False)
        return tmp_path / "draft.yaml"

    return written


@pytest.mark.parametrize("payments", [[100, 200], [106.62, 219.04]])
def test_a_column_that_equals_the_regular_payment_is_not_the_total_paid(drafted, payments):
    columns, _ = drafted(payments=payments)
    assert (columns["installment"], columns.get("paid")) == ("payments", None)


def test_a_total_stays_a_total(drafted):
    assert drafted(payments=[1279.42, 7885.37])[0]["paid"] == "payments"
    columns, _ = drafted(payments=[106.62, 219.04], due=[106.62, 219.04])
    assert (columns["installment"], columns["paid"]) == ("due", "payments")


def test_the_installment_shows_a_term_in_years(drafted):
    assert drafted(duration=[1, 3], due=[106.62, 219.04])[0]["term_months"] == {"column": "duration", "unit": "years"}
    assert drafted(duration=[1, 3], due=[1212.0, 2424.04])[0]["term_months"] == "duration"
    assert "unit: years" in drafted(duration=[1, 3])[1]


def test_dates_of_six_digits_get_their_format(drafted):
    assert drafted(date=[930705, 930711])[0]["issue_date"] == {"column": "date", "date_format": "%y%m%d"}
    assert drafted(date=[201103, 201112])[0]["issue_date"] == "date"
    assert "fits '%y%m%d' and '%d%m%y'" in drafted(date=[150703, 160711])[1]


def test_day_numbers_from_another_origin_must_be_given_it(drafted, read, save, write_draft):
    assert drafted(date=[43010, 43011])[0]["issue_date"] == "date"
    assert "days_since: 15095 is 2001-04-30 from 1960-01-01" in drafted(date=[15095, 15978])[1]
    path = save(pl.DataFrame(LOANS | {"date": [15095, 15978]}))
    draft = write_draft(path)
    with pytest.raises(SettingsError, match="days_since"):
        read(path, draft)
    draft.write_text(draft.read_text().replace("days_since: NEEDED", "days_since: 1960-01-01"))
    assert read(path, draft, snapshot_date=date(2010, 1, 1)).loans["issue_date"][0] == date(2001, 4, 30)


def test_an_undecided_date_order_is_among_the_needs(drafted):
    assert "--date-order" in drafted(date=["01/02/2020", "03/04/2020"])[1]


def test_defaults_that_show_only_as_dates_are_among_the_needs(drafted):
    assert "yet loans have a DefaultDate" in drafted(DefaultDate=[None, "2021-01-01"])[1]


def test_a_known_layout_gets_a_draft_that_extends_it(book, listings, loans_of, save, write_draft):
    for table, layout in ((book, "lending_club"), (listings, "lending_club_listings")):
        draft = write_draft(path := save(table))
        assert yaml.safe_load(draft.read_text())["extends"] == layout
        assert_frame_equal(loans_of(path, draft), loans_of(path))
        draft.unlink()


def test_a_file_that_resembles_a_layout_gets_what_differs(book, clean, loans_of, save, write_draft):
    years = pl.col("term").str.extract(r"(\d+)").cast(pl.Int32) // 12
    renamed = book.rename({"int_rate": "interestRate", "issue_d": "issueDate", "loan_status": "Status"})
    path = save(renamed.with_columns(years, pl.col("Status").replace("Charged Off", "Written off")))
    assert_frame_equal(loans_of(path, write_draft(path)), clean)


def test_a_draft_for_standard_columns_keeps_the_extra_ones(clean, loans_of, save, write_draft):
    path = save(clean.with_columns(extra_rooms=2))
    assert_frame_equal(loans_of(path, write_draft(path)), loans_of(path))
