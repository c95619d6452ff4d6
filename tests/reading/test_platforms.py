import json
import subprocess
import sys
from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from lendfolio.errors import InputError
from lendfolio.loans.features import FEATURES

LAYOUT_OF_52 = """
id member_id loan_amnt funded_amnt funded_amnt_inv term int_rate installment grade sub_grade emp_title emp_length
home_ownership annual_inc is_inc_v issue_d loan_status pymnt_plan url desc purpose title zip_code addr_state dti
delinq_2yrs earliest_cr_line inq_last_6mths mths_since_last_delinq mths_since_last_record open_acc pub_rec revol_bal
revol_util total_acc initial_list_status out_prncp out_prncp_inv total_pymnt total_pymnt_inv total_rec_prncp
total_rec_int total_rec_late_fee recoveries collection_recovery_fee last_pymnt_d last_pymnt_amnt next_pymnt_d
last_credit_pull_d collections_12_mths_ex_med mths_since_last_major_derog policy_code
""".split()
BOOKS = ("loans_2007_2011.csv.gz", "loans_2012_2018_sample.csv.gz")


def old_layout(book):
    book = book.rename({"verification_status": "is_inc_v"}).drop("id")
    return book.select(name if name in book else pl.lit(None).alias(name) for name in LAYOUT_OF_52)


@pytest.mark.parametrize("name", BOOKS)
def test_a_real_book_agrees_with_plain_arithmetic_on_its_cells(real_data, loans_of, name):
    path = real_data / "lendingclub" / name
    loans, raw = loans_of(path), pl.read_csv(path, infer_schema_length=None)
    expected = raw.select(
        loan_id=pl.col("id").cast(pl.String),
        issue_date=pl.col("issue_d").str.to_date("%b-%Y"),
        amount="funded_amnt",
        interest_rate=pl.col("int_rate") / 100,
        paid=pl.col("total_pymnt") - pl.col("recoveries"),
        collection_fees="collection_recovery_fee",
        debt_to_income=pl.coalesce(pl.col("dti_joint").cast(pl.Float64), "dti") / 100,
        revolving_utilisation=pl.col("revol_util") / 100,
    )
    assert_frame_equal(loans[expected.columns], expected, check_dtypes=False, abs_tol=1e-6)
    assert (loans["status"] == "repaid").equals(raw["loan_status"].str.contains("Fully Paid"))
    assert (loans["status"] == "defaulted").equals(raw["loan_status"].str.contains("Charged Off|Default"))


def test_the_file_as_served_gives_the_same_loans_as_the_clean_one(real_data, loans_of):
    served, clean = (loans_of(real_data / "lendingclub" / f"small_{name}.csv") for name in ("as_served", "clean"))
    assert clean.height == 200
    assert_frame_equal(served, clean, check_row_order=False)


@pytest.mark.parametrize(("name", "count"), [("listings_2017.csv", 267), ("listings_2015_api.json", 161)])
def test_real_listings_speak_the_books_language(real_data, loans_of, name, count):
    listings, book = (loans_of(real_data / "lendingclub" / file) for file in (name, BOOKS[1]))
    assert listings["status"].to_list() == ["listed"] * count
    for column in {*listings.columns} & {*FEATURES} - {"state"}:
        if listings[column].dtype == pl.String or column == "employment_years":
            assert set(listings[column]) <= set(book[column]), column
        elif FEATURES[column].unit != "number":
            assert 0.5 < listings[column].median() / book[column].median() < 2, column


def test_a_reply_of_the_api(read):
    loan = {"id": 8, "loanAmount": 5000.0, "fundedAmount": 1200.0, "term": 36, "intRate": 7.89, "empLength": 30}
    loan |= {"purpose": "credit_card", "isIncV": "SOURCE_VERIFIED", "revolUtil": 0.9, "totalAcc": None}
    loans = read(json.dumps({"asOfDate": "2015-02-26T14:37:59.623-08:00", "loans": [loan]})).loans
    expected = {"loan_id": "8", "available": 3800, "interest_rate": 0.0789, "employment_years": 2}
    expected |= {"income_verification": "source_verified", "revolving_utilisation": 0.009, "total_accounts": None}
    assert loans[[*expected, "snapshot_date"]].to_dicts() == [expected | {"snapshot_date": date(2015, 2, 26)}]


def test_a_day_without_listings_lacks_no_column(listings, loans_of):
    columns = set(loans_of(listings).columns)
    for content in (listings.clear(), '{"asOfDate": "2015-02-26T14:37:59.623-08:00"}'):
        loans = loans_of(content)
        assert loans.is_empty()
        assert set(loans.columns) >= columns


def test_a_listing_without_what_it_has_raised_needs_its_whole_amount(listings, loans_of):
    loans = loans_of(listings.drop("funded_amnt"))
    assert loans["available"].equals(loans["amount"])


def test_the_old_layout_without_fico_or_ids_gives_the_same_loans(book, clean, loans_of):
    loans = loans_of(old_layout(book))
    assert loans["loan_id"].n_unique() == clean.height
    assert "credit_score" not in loans
    assert_frame_equal(loans.drop("loan_id", "months_since_public_record"), clean.drop("loan_id", "credit_score"))


def test_made_up_ids_ignore_row_order_and_outcomes(book, loans_of):
    ids = loans_of(old_layout(book))["loan_id"]
    later = old_layout(book).reverse().with_columns(loan_status=pl.lit("Charged Off"))
    assert loans_of(later)["loan_id"].reverse().equals(ids)


def test_twins_without_ids_are_two_loans(book, loans_of):
    assert loans_of(old_layout(book[[0, 0]]))["loan_id"].n_unique() == 2


def test_a_book_without_a_needed_column_says_which(book, read):
    with pytest.raises(InputError, match="looks like Lending Club but lacks 'loan_status'"):
        read(book.drop("loan_status"))


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    """Trained on the old layout, which has neither FICO scores nor ids."""
    from lendfolio import Bundle
    from lendfolio.reading import read_book
    from lendfolio.simulator import Marketplace, as_lending_club

    path = tmp_path_factory.mktemp("old") / "book.csv"
    old_layout(as_lending_club(Marketplace(loans=1500, investors=0).book())).write_csv(path)
    return Bundle.fit(read_book([path]).loans)


def test_listings_with_a_wholly_blank_column_score(bundle, listings, loans_of):
    loans = loans_of(listings.with_columns(mths_since_last_delinq=None, earliest_cr_line=None))
    assert "months_since_delinquency" in bundle.model.features
    scores = bundle.score(loans)
    assert scores["pd"].is_between(0, 1, closed="none").sum() == listings.height
    assert scores["expected_return"].is_finite().sum() == listings.height


def test_listings_without_a_column_are_told_so(bundle, listings, loans_of):
    with pytest.raises(InputError, match="lack: months_since_delinquency"):
        bundle.score(loans_of(listings.drop("mths_since_last_delinq")))
    assert bundle.score(loans_of(listings.drop("purpose")))["flags"].str.contains("purpose is not given").all()


def test_reading_listings_imports_nothing_heavy(listings, save):
    script = "import sys, lendfolio.reading as r; r.read_loans(sys.argv[1]); print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", script, save(listings)], capture_output=True, check=True).stdout
    heavy = {b"pandas", b"pyarrow", b"scipy", b"sklearn", b"torch", b"great_expectations", b"fastexcel"}
    assert set(imported.split()) & {b"polars", *heavy} == {b"polars"}


def test_prosper_has_its_own_fees_recoveries_scales_and_repeats(real_data, read):
    path = real_data / "prosper" / "loans_sample.csv.gz"
    reading = read(path)
    raw = pl.read_csv(path, infer_schema=False).filter(pl.col("LoanStatus") != "Cancelled")
    raw = raw.unique("ListingKey", keep="first", maintain_order=True).with_columns(pl.col("^LP_.*$").cast(pl.Float64))
    recovered = (
        pl.col("LP_GrossPrincipalLoss") - pl.col("LP_NetPrincipalLoss") + pl.col("LP_NonPrincipalRecoverypayments")
    )
    expected = raw.select(
        loan_id="ListingKey",
        paid="LP_CustomerPayments",
        recoveries=recovered.clip(0),
        service_fees=-pl.col("LP_ServiceFees"),
        collection_fees=-pl.col("LP_CollectionFees"),
    )
    assert_frame_equal(reading.loans[expected.columns], expected, abs_tol=1e-6)
    on_old_scale = reading.loans.filter(pl.col("grade").str.starts_with("OLD_"))
    assert on_old_scale.height == raw["CreditGrade"].replace("", None).count()
    assert [line["reason"] for line in reading.summary["skipped"]] == [
        "repeats row 10",
        "never funded",
        "repeats row 1000",
    ]


def test_a_model_trains_on_prosper(real_data, loans_of):
    from lendfolio import Bundle

    loans = loans_of(real_data / "prosper" / "loans_sample.csv.gz")
    scores = Bundle.fit(loans).value(loans.drop_nulls("grade"))
    assert scores.filter(grade="HR")["pd"].mean() > 2 * scores.filter(grade="AA")["pd"].mean()


def test_a_joint_loan_has_both_borrowers_figures(book, listings, loans_of):
    cells = {
        "application_type": ["Joint App", "JOINT", "Individual", "INDIVIDUAL", "Joint App"],
        "annual_inc": [30_000] * 5,
        "dti": [40.0] * 5,
        "annual_inc_joint": [90_000, 80_000, 0, 70_000, None],
        "dti_joint": [15.0, 0.0, 0.0, 5.0, None],
    }
    expected = [(90_000, 0.15), (80_000, 0), (30_000, 0.4), (30_000, 0.4), (30_000, 0.4)]
    for table in (book, listings):
        table = table.head(5).with_columns(pl.DataFrame(cells))
        assert loans_of(table)["annual_income", "debt_to_income"].rows() == expected
    assert "annual_income" not in loans_of(table.drop("annual_inc"))


def test_a_joint_loan_of_the_api(loans_of):
    loan = {"id": 8, "loanAmount": 5000.0, "term": 36, "intRate": 7.89, "annualInc": 30_000, "dti": 40}
    loan |= {"applicationType": "JOINT", "annualIncJoint": 90_000, "dtiJoint": 15}
    assert loans_of(json.dumps({"loans": [loan]}))["annual_income", "debt_to_income"].rows() == [(90_000, 0.15)]


def test_a_made_up_id_ignores_the_joint_figures(book, loans_of):
    joint = old_layout(book).with_columns(annual_inc_joint=90_000, dti_joint=15)
    assert loans_of(joint)["loan_id"].equals(loans_of(old_layout(book))["loan_id"])


def test_zero_months_since_an_event_that_was_never_counted_means_never(book, loans_of):
    months, count = pl.Series([0, 0, 30, None]), pl.Series([0, 1, 0, 0])
    cells = {"mths_since_last_delinq": months, "mths_since_last_record": months, "delinq_2yrs": count, "pub_rec": count}
    loans = loans_of(book.head(4).with_columns(**cells))
    assert loans["months_since_delinquency"].to_list() == [None, 0, 30, None]
    assert loans["months_since_public_record"].to_list() == [None, 0, 30, None]


def test_a_payment_changed_on_closed_loans_is_the_contracts_again(book, clean, loans_of):
    changed = pl.when(pl.col("loan_status") == "Charged Off").then(pl.lit("0")).otherwise("installment")
    assert_frame_equal(loans_of(book.with_columns(installment=changed)), clean)


def test_prospers_payment_and_income_check_say_only_what_was_known(real_data, loans_of):
    loans = loans_of(real_data / "prosper" / "loans_sample.csv.gz")
    rate = pl.col("interest_rate") / 12
    level = pl.col("amount") * rate / (1 - (1 + rate) ** -pl.col("term_months"))
    assert loans.select((pl.col("installment") - level).abs().max()).item() < 0.006
    assert set(loans["income_verification"]) == {"claimed_verifiable", "not_verified"}
