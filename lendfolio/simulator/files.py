"""The simulated marketplace as ordinary input files, spelt the way Lending Club spells its own."""

from pathlib import Path

import polars as pl

from lendfolio.files import write_csv
from lendfolio.simulator.marketplace import Marketplace

RENAMED = {
    "loan_id": "id",
    "requested_amount": "loan_amnt",
    "installment": "installment",
    "grade": "grade",
    "sub_grade": "sub_grade",
    "purpose": "purpose",
    "state": "addr_state",
    "annual_income": "annual_inc",
    "credit_score": "fico_range_low",
    "inquiries_6m": "inq_last_6mths",
    "delinquencies_2y": "delinq_2yrs",
    "months_since_delinquency": "mths_since_last_delinq",
    "public_records": "pub_rec",
    "open_accounts": "open_acc",
    "total_accounts": "total_acc",
    "revolving_balance": "revol_bal",
}
IN_PERCENT = {"interest_rate": "int_rate", "debt_to_income": "dti", "revolving_utilisation": "revol_util"}
EMPLOYMENT = ["< 1 year", "1 year", *(f"{years} years" for years in range(2, 10)), "10+ years"]
STATUSES = {"current": "Current", "repaid": "Fully Paid", "defaulted": "Charged Off", "late": "Late (31-120 days)"}
MONTH = "%b-%Y"


def write_marketplace(market: Marketplace, folder: Path) -> dict[str, Path]:
    paths = {}
    for kind, table in as_files(market).items():
        paths[kind] = folder / f"{kind}.csv"
        write_csv(table, paths[kind])
    return paths


def as_files(market: Marketplace) -> dict[str, pl.DataFrame]:
    """The `loans`, and the `listings` and `bids` where the marketplace has any."""
    tables = {"loans": as_lending_club(market.book())}
    if market.listings:
        tables["listings"] = as_lending_club(market.open_listings())
    if market.investors:
        tables["bids"] = market.bids()
    return tables


def as_lending_club(loans: pl.DataFrame) -> pl.DataFrame:
    credit_began = pl.col("issue_date").dt.offset_by(pl.format("-{}mo", pl.col("credit_history_months").cast(pl.Int32)))
    common = loans.select(
        *(pl.col(ours).alias(theirs) for ours, theirs in RENAMED.items()),
        *((100 * pl.col(ours)).round(2).alias(theirs) for ours, theirs in IN_PERCENT.items()),
        term=pl.format(" {} months", "term_months"),
        emp_length=pl.col("employment_years").cast(pl.Int32).replace_strict(dict(enumerate(EMPLOYMENT))),
        home_ownership=pl.col("home_ownership").str.to_uppercase(),
        verification_status=pl.col("income_verification").str.replace("_", " ").str.to_titlecase(),
        earliest_cr_line=credit_began.dt.strftime(MONTH),
    )
    if (loans["status"] == "listed").all():
        own = loans.select(
            funded_amnt=pl.col("amount") - pl.col("available"),
            list_d="issue_date",
            exp_d="expiry_date",
            review_status=pl.col("review_status").str.to_uppercase(),
        )
    else:
        own = loans.select(
            funded_amnt="amount",
            issue_d=pl.col("issue_date").dt.strftime(MONTH),
            loan_status=pl.when(pl.col("days_late") <= 30)
            .then(pl.lit("Late (16-30 days)"))
            .otherwise(pl.col("status").replace_strict(STATUSES)),
            out_prncp="balance",
            total_pymnt=(pl.col("paid") + pl.col("recoveries")).round(2),
            recoveries="recoveries",
            collection_recovery_fee="collection_fees",
            last_pymnt_d=pl.col("last_payment_date").dt.strftime(MONTH),
        )
    return common.hstack(own)
