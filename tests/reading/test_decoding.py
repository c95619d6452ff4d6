import gzip
import json

import polars as pl
import pytest

from lendfolio.errors import InputError, SettingsError
from lendfolio.reading import DataSettings, containers, read_table

HOLDINGS = {"loan_id": pl.String, "amount": pl.Float64}
TEXT = "loan_id,amount\r\nÜK1,25 €\r\nÜK2,30 €\r\n"
ROWS = [("ÜK1", 25), ("ÜK2", 30)]


@pytest.fixture
def rows_of(save):
    return lambda content, **settings: read_table(save(content), HOLDINGS, settings=DataSettings(**settings)).rows()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
def test_text_is_read_as_written(rows_of, encoding):
    assert rows_of(TEXT.encode(encoding)) == ROWS


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_needs_its_mark_or_its_name(rows_of, encoding):
    assert rows_of(f"\ufeff{TEXT}".encode(encoding)) == ROWS
    for text in (TEXT, "loan_id,amount\n1,25\n"):
        with pytest.raises(InputError, match=f"data.encoding.*{encoding}"):
            rows_of(text.encode(encoding))
    assert rows_of(TEXT.encode(encoding), encoding=encoding) == ROWS


@pytest.mark.parametrize(("content", "encoding"), [(TEXT, "utf-32"), (TEXT.replace("\n", ""), "mac-roman")])
def test_what_cannot_be_told_is_refused_with_a_remedy_that_works(rows_of, content, encoding):
    with pytest.raises(InputError, match=f"data.encoding.*{encoding}"):
        rows_of(content.encode(encoding))
    assert rows_of(content.encode(encoding), encoding=encoding) == ROWS


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("packed", [bytes, gzip.compress])
def test_the_first_accent_may_come_after_the_head(rows_of, monkeypatch, encoding, packed):
    monkeypatch.setattr(containers, "HEAD_BYTES", 100)
    rows = [(f"K{at}", 25) for at in range(2_000)] + ROWS
    text = pl.DataFrame(rows, HOLDINGS, orient="row").write_csv()
    assert rows_of(packed(text.encode(encoding))) == rows


@pytest.mark.parametrize("head", range(14, 24))
def test_a_head_is_never_cut_inside_a_character(rows_of, monkeypatch, head):
    monkeypatch.setattr(containers, "HEAD_BYTES", head)
    monkeypatch.setattr("lendfolio.reading.decoding.REST_OF_LINE", 7)
    content = json.dumps([{"amount": 25, "loan_id": "€€"}], ensure_ascii=False, separators=",:")
    assert rows_of(content) == [("€€", 25)]


def test_a_foreign_byte_in_utf_8_is_refused_and_garbles_nothing_else(rows_of):
    with pytest.raises(InputError, match=r"line 4: loan_id .* is not intact text"):
        rows_of(TEXT.encode() + "ÜK3,5\r\n".encode("cp1252"))


@pytest.mark.parametrize("encoding", ["klingon", "hex"])
def test_an_unknown_encoding_is_refused(rows_of, encoding):
    with pytest.raises(SettingsError, match="is not an encoding"):
        rows_of(TEXT, encoding=encoding)
