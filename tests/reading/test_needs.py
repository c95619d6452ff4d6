import re
from datetime import date

import polars as pl
import pytest

from lendfolio.errors import InputError

HEADER = "loan_amnt,term,int_rate,issue_d,loan_status\n"
NEW = HEADER + "1000,36,10%,Feb-2019,Issued\n2000,36,12%,Mar-2019,Issued\n"
ENDED = NEW + "3000,36,14%,Mar-2016,Charged Off\n"
STANDARD = "amount,term_months,interest_rate,issue_date,status,extra_rooms\n900,36,0.1,2016-03-01,defaulted,2\n"
OWN = {
    "columns": {
        "amount": "loan_amnt",
        "term_months": "term",
        "interest_rate": "int_rate",
        "issue_date": "issue_d",
        "status": "loan_status",
    },
    "statuses": {"current": "Issued", "defaulted": "Charged Off"},
    "assume": {"recovery_rate": 0.3},
}


@pytest.fixture
def refusal(read):
    def message(*arguments, **settings):
        with pytest.raises(InputError) as refused:
            read(*arguments, **settings)
        return str(refused.value)

    return message


@pytest.fixture
def remedied(read, refusal, save):
    """Reads a book with the mapping and the option that its refusal prints."""

    def reading(text, mapping=None):
        message = refusal(text, mapping)
        printed = message.partition("\n\n")[2]
        day = date.fromisoformat(re.search(r"--snapshot-date (\S+)", message)[1])
        return read(text, save(printed, "printed.yaml") if printed else None, snapshot_date=day)

    return reading


@pytest.mark.parametrize(("text", "mapping"), [(NEW, None), (ENDED, None), (ENDED, OWN), (STANDARD, None)])
def test_the_first_refusals_remedy_works_as_printed(remedied, text, mapping):
    assert remedied(text, mapping).loans.height == text.count("\n") - 1


def test_the_printed_mapping_keeps_what_was_stated(remedied):
    assert "Recoveries are assumed to be 30% of each defaulted balance." in remedied(ENDED, OWN).summary["notes"]
    assert remedied(STANDARD).loans["extra_rooms"].to_list() == [2]


def test_a_book_without_defaults_is_asked_for_no_assumption(refusal):
    assert "assume" not in refusal(NEW)


def test_unknown_statuses_come_in_the_same_message(refusal):
    message = refusal(re.sub("Issued", "Frozen", NEW))
    assert all(need in message for need in ("'Frozen'", "recovery_rate", "share_of_term", "--snapshot-date"))


def test_every_column_that_a_file_lacks_is_named_at_once(refusal):
    mapping = OWN | {"columns": OWN["columns"] | {"amount": "Sum", "grade": "Band"}, "features": {"Rooms": "number"}}
    message = refusal(ENDED.replace("loan_amnt", "Lent"), mapping)
    assert re.search("lacks 'Sum', 'Band', 'Rooms'.*share_of_term_before_default", message)


def test_the_notes_say_when_the_assumptions_serve(remedied):
    notes = pl.Series(remedied(ENDED).summary["notes"])
    assert notes.str.contains("Only where they cannot show it, 50% of repaid .* after 40% of the term").any()


def test_a_misspelt_column_and_a_missing_snapshot_date_come_in_one_message(refusal):
    misspelt = NEW.replace("loan_amnt", "Lent")
    assert re.search("lacks 'loan_amnt'.*--snapshot-date", refusal(misspelt, OWN))
    assert "--snapshot-date" not in refusal(misspelt, OWN, snapshot_date=date(2019, 4, 1))


def test_bare_years_are_named_beside_a_missing_column(book, refusal):
    years = book.with_columns(list_d=pl.col("issue_d").str.slice(4)).drop("issue_d")
    assert re.search("(?s)lacks 'issue_d'.*Years are too coarse", refusal(years))
