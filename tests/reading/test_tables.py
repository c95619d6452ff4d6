from datetime import date

import polars as pl
import pytest

from lendfolio.errors import InputError
from lendfolio.reading import read_table

SCORES = {"loan_id": pl.String, "expected_return": pl.Float64, "available": pl.Float64}
HOLDINGS = {"loan_id": pl.String, "amount": pl.Float64}


@pytest.mark.parametrize(
    "content",
    [
        "loan_id,expected_return,available\n007,0.065,1250\n8,-0.01,25\n",
        'My picks\r\n\r\nLoan ID,Expected Return,Available\r\n007,6.5%,"$1,250"\r\n8,(1%),$25\r\nTotal,,"$1,275"\r\n',
        "available;loan_id;expected_return\n-;-;-\n1.250;007;0,065\n25;8;-0,01\n;;\n".encode("utf-16"),
    ],
)
def test_a_table_is_read_however_it_was_saved(save, content):
    assert read_table(save(content), SCORES).rows() == [("007", 0.065, 1250), ("8", -0.01, 25)]


def test_optional_columns_come_only_if_the_file_has_them(save):
    optional = {"bought": pl.Date, "term_months": pl.Int32, "grade": pl.String}
    table = read_table(save("loan_id,bought,term_months\n1,31/01/2024,36.0\n2,,\n"), {"loan_id": pl.String}, optional)
    assert table.rows() == [("1", date(2024, 1, 31), 36), ("2", None, None)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("loan_id,available\n1,25\n", "lacks the column expected_return"),
        ("loan_id,expected_return,available\n1,0.1,25\n2,high,25\n", "line 3: expected_return 'high' is not a number"),
        ("loan_id,expected_return,available\n1,0.1,1,250\n", "line 2 has more or fewer cells"),
        ("loan_id,expected_return,available,Available\n1,0.1,25,50\n", "two columns named"),
    ],
)
def test_a_fault_is_named_with_its_line(save, content, cause):
    with pytest.raises(InputError, match=cause):
        read_table(save(content), SCORES)


def holdings(save, lines):
    return read_table(save("loan_id;amount\n" + lines.replace("|", "\n") + "\n"), HOLDINGS)["loan_id"].to_list()


@pytest.mark.parametrize("label", ["Summe", "GESAMT:", "Total général", "Итого", "合計", "Razem", "Yhteensä"])
def test_a_total_is_known_by_its_label_even_when_stale(save, label):
    assert holdings(save, f"L1;25|L2;50|{label};70") == ["L1", "L2"]


@pytest.mark.parametrize(
    "lines",
    [
        "L1;25,10|L2;50,20|Portfolio;75,30",
        "L1;25|L2;50|;75",
        "L1;25|L2;50|All 2 loans;75",
        "Portfolio;75|L1;25|L2;50",
        "L1;25|A Ergebnis;25|L2;50|B Ergebnis;50|Gesamtergebnis;75",
    ],
)
def test_a_total_is_known_by_its_figure(save, lines):
    assert holdings(save, lines) == ["L1", "L2"]


def test_a_total_is_found_where_the_id_is_not_the_first_column(save):
    assert read_table(save("amount,loan_id\n25,L1\n20,Summe\n"), HOLDINGS).rows() == [("L1", 25)]


@pytest.mark.parametrize("ids", [("L1", "L2", "L3"), ("L1", "L2", "Summers-1"), ("a", "b", "c"), ("7", "8", "Total-9")])
def test_a_loan_that_happens_to_be_the_sum_of_the_others_counts(save, ids):
    assert holdings(save, "{};25|{};25|{};50".format(*ids)) == list(ids)


@pytest.mark.parametrize("lines", ["ann;25|bob;25|everyone;50", "L1;25|L2;25|Total (2 loans);45", "L1;25|Depot;25"])
def test_what_may_be_a_total_or_a_loan_is_asked(save, lines):
    with pytest.raises(InputError, match="may be a total or a loan"):
        holdings(save, lines)
