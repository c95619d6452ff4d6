"""The standard columns that every loan book and listings file is read into.

Money is in the file's currency, and rates, ratios and shares are fractions: a debt ratio of 18% is 0.18. Category
values are lower-case words joined by underscores, except grades and states, which are upper-case.
"""

import polars as pl

STATUSES = ("listed", "current", "late", "repaid", "defaulted")

# Every table has all of these, null where the file has no figure.
TERMS = pl.Schema(
    {
        "loan_id": pl.String,
        "issue_date": pl.Date,  # of a listing, the day it was listed
        "amount": pl.Float64,  # lent; of a listing, asked for
        "term_months": pl.Int32,
        "interest_rate": pl.Float64,
        "grade": pl.String,
        "purpose": pl.String,
        "status": pl.String,
        "state": pl.String,
        "snapshot_date": pl.Date,  # when the row was true
    }
)
OUTCOMES = pl.Schema(
    {
        "listed_date": pl.Date,
        "last_payment_date": pl.Date,  # null if the borrower never paid
        "paid": pl.Float64,  # by the borrower, before fees and without recoveries
        "recoveries": pl.Float64,  # after default, before collection fees
        "collection_fees": pl.Float64,
        "service_fees": pl.Float64,  # null where the platform charges a share of each payment
        "balance": pl.Float64,
        "days_late": pl.Int32,
    }
)
OFFER = pl.Schema(
    {
        "available": pl.Float64,
        "expiry_date": pl.Date,
        "review_status": pl.String,
    }
)
BIDS = pl.Schema(
    {
        "loan_id": pl.String,
        "investor_id": pl.String,
        "amount": pl.Float64,
    }
)

# A mapping's own features carry this prefix: Float64 for numbers, String for categories.
EXTRA_PREFIX = "extra_"
