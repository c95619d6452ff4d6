from datetime import date

import polars as pl
import pytest

from lendfolio.errors import InputError
from lendfolio.reading import read_table

SCORES = {"loan_id": pl.String, "expected_return": pl.Float64, "available": pl.Float64}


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
