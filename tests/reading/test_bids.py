import gzip

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from lendfolio.errors import InputError
from lendfolio.reading import containers, read_bids
from lendfolio.simulator import Marketplace

PROSPER = pl.DataFrame(
    [
        ("K1", "007", "M1", "100.00", "100.00", "Winning"),
        ("K2", "007", "M1", "80.00", "30.50", "Partially Participating"),
        ("K3", "007", "M2", "500.00", "0.00", "Outbid"),
        ("K4", "008", "M2", "60.00", "60.00", "Bid Withdrawn"),
        ("K5", "008", "M3", "50.00", "50.00", "Winning"),
    ],
    ["Key", "ListingKey", "MemberKey", "Amount", "ParticipationAmount", "Status"],
    orient="row",
)
STAKES = [("007", "M1", 130.5), ("008", "M3", 50.0)]


def as_xml(bids):
    rows = ("".join(f"<{tag}>{text}</{tag}>" for tag, text in bid.items()) for bid in bids.to_dicts())
    elements = "\n".join(f"<Bid>{row}</Bid>" for row in rows)
    return f"<Export>\n<Bids>\n{elements}\n</Bids>\n<Loans><Loan><Key>9</Key></Loan></Loans>\n</Export>"


FORMS = {
    "xml": as_xml,
    "xml with a namespace": lambda bids: as_xml(bids).replace("<Export>", '<Export xmlns="urn:export">'),
    "xml in UTF-16": lambda bids: ('<?xml version="1.0" encoding="utf-16"?>' + as_xml(bids)).encode("utf-16"),
    "gzipped xml": lambda bids: gzip.compress(as_xml(bids).encode()),
    "csv": pl.DataFrame.write_csv,
    "pipes": lambda bids: bids.write_csv(separator="|"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_stake_is_what_an_investors_winning_bids_lent(save, monkeypatch, form):
    monkeypatch.setattr(containers, "XML_BLOCK_BYTES", 100)
    monkeypatch.setattr(containers, "BATCH_ROWS", 2)
    reading = read_bids([save(FORMS[form](PROSPER))])
    assert reading.bids.rows() == STAKES
    assert [reading.summary[name] for name in ("rows_read", "bids_kept", "lines_skipped")] == [5, 3, 2]


@pytest.mark.usefixtures("small_blocks")
def test_plain_bids_are_summed_for_each_loan_and_investor(save):
    bids = Marketplace(loans=40, listings=5, investors=50).bids()
    stakes = bids.group_by("loan_id", "investor_id").sum()
    assert_frame_equal(read_bids([save(bids)]).bids, stakes, check_row_order=False)


def test_overlapping_exports_do_not_double_a_stake(save):
    assert read_bids([save(PROSPER.head(2), "a.csv"), save(as_xml(PROSPER), "b.xml")]).bids.rows() == STAKES
    plain = "loan_id,investor_id,amount\n1,a,25\n1,a,25\n"
    assert read_bids([save(plain, "a.csv"), save(plain, "b.csv")]).bids.rows() == [("1", "a", 50)]


def test_bad_bids_are_quarantined_and_too_many_stop_the_run(save):
    header, bad = "loan_id,investor_id,amount\n", "1,,25\n1,b,-25\n"
    reading = read_bids([save(header + bad + "1,a,25\n" * 60)])
    assert reading.quarantine["source_row"].to_list() == [2, 3]
    with pytest.raises(InputError, match="2 of 3 rows were refused"):
        read_bids([save(header + bad + "1,a,25\n")])


def test_an_unknown_status_wins_nothing(save):
    with pytest.raises(InputError, match="the status is not Winning"):
        read_bids([save(PROSPER.with_columns(Status=pl.lit("Pending")))])


def test_cut_xml_is_noticed(save):
    with pytest.raises(InputError, match="cut off"):
        read_bids([save(as_xml(PROSPER)[:500])])


def test_no_files_give_no_bids_and_another_table_is_refused(book, save):
    assert read_bids([]).bids.columns == ["loan_id", "investor_id", "amount"]
    with pytest.raises(InputError, match="holds no bids"):
        read_bids([save(book)])
