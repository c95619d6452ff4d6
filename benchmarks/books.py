"""Simulated books in Lending Club's full layout of 151 columns, kept between runs."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from lendfolio.files import replacing, write_csv
from lendfolio.simulator import Marketplace, as_lending_club

SIZES = (14_000, 140_000, 1_382_352)
PUBLIC_FILE = 2_260_701  # rows of Lending Club's whole book
CACHE = Path(tempfile.gettempdir()) / "lendfolio-benchmarks"
LAYOUT = """
id member_id loan_amnt funded_amnt funded_amnt_inv term int_rate installment grade sub_grade emp_title emp_length
home_ownership annual_inc verification_status issue_d loan_status pymnt_plan url desc purpose title zip_code
addr_state dti delinq_2yrs earliest_cr_line fico_range_low fico_range_high inq_last_6mths mths_since_last_delinq
mths_since_last_record open_acc pub_rec revol_bal revol_util total_acc initial_list_status out_prncp out_prncp_inv
total_pymnt total_pymnt_inv total_rec_prncp total_rec_int total_rec_late_fee recoveries collection_recovery_fee
last_pymnt_d last_pymnt_amnt next_pymnt_d last_credit_pull_d last_fico_range_high last_fico_range_low
collections_12_mths_ex_med mths_since_last_major_derog policy_code application_type annual_inc_joint dti_joint
verification_status_joint acc_now_delinq tot_coll_amt tot_cur_bal open_acc_6m open_act_il open_il_12m open_il_24m
mths_since_rcnt_il total_bal_il il_util open_rv_12m open_rv_24m max_bal_bc all_util total_rev_hi_lim inq_fi
total_cu_tl inq_last_12m acc_open_past_24mths avg_cur_bal bc_open_to_buy bc_util chargeoff_within_12_mths
delinq_amnt mo_sin_old_il_acct mo_sin_old_rev_tl_op mo_sin_rcnt_rev_tl_op mo_sin_rcnt_tl mort_acc
mths_since_recent_bc mths_since_recent_bc_dlq mths_since_recent_inq mths_since_recent_revol_delinq
num_accts_ever_120_pd num_actv_bc_tl num_actv_rev_tl num_bc_sats num_bc_tl num_il_tl num_op_rev_tl num_rev_accts
num_rev_tl_bal_gt_0 num_sats num_tl_120dpd_2m num_tl_30dpd num_tl_90g_dpd_24m num_tl_op_past_12m pct_tl_nvr_dlq
percent_bc_gt_75 pub_rec_bankruptcies tax_liens tot_hi_cred_lim total_bal_ex_mort total_bc_limit
total_il_high_credit_limit revol_bal_joint sec_app_fico_range_low sec_app_fico_range_high sec_app_earliest_cr_line
sec_app_inq_last_6mths sec_app_mort_acc sec_app_open_acc sec_app_revol_util sec_app_open_act_il
sec_app_num_rev_accts sec_app_chargeoff_within_12_mths sec_app_collections_12_mths_ex_med
sec_app_mths_since_last_major_derog hardship_flag hardship_type hardship_reason hardship_status deferral_term
hardship_amount hardship_start_date hardship_end_date payment_plan_start_date hardship_length hardship_dpd
hardship_loan_status orig_projected_additional_accrued_interest hardship_payoff_balance_amount
hardship_last_payment_amount disbursement_method debt_settlement_flag debt_settlement_flag_date settlement_status
settlement_date settlement_amount settlement_percentage settlement_term
""".split()
TEXT = {
    "emp_title": "Simulated employee",
    "url": "https://example.com/loan",
    "title": "Simulated loan",
    "zip_code": "000xx",
    "pymnt_plan": "n",
    "initial_list_status": "w",
    "application_type": "Individual",
    "hardship_flag": "N",
    "disbursement_method": "Cash",
    "debt_settlement_flag": "N",
}
# Later years' bureau columns. They are filled with noise, so they cost their time and tell a model nothing.
BUREAU = LAYOUT[LAYOUT.index("acc_now_delinq") : LAYOUT.index("revol_bal_joint")]
LARGE = ("bal", "lim", "amt", "amnt", "buy")


def marketplace(loans: int) -> Marketplace:
    return Marketplace(loans=loans, listings=2000, months=96, investors=0, seed=8)


def simulated_book(loans: int) -> Path:
    path = CACHE / f"loans-{loans}.csv"
    if not path.exists():
        book = _padded(as_lending_club(marketplace(loans).book())).with_columns(
            fico_range_high=pl.col("fico_range_low") + 4,
            funded_amnt_inv="funded_amnt",
            total_pymnt_inv="total_pymnt",
            last_credit_pull_d="last_pymnt_d",
            desc=pl.when(pl.int_range(pl.len()) % 16 == 0).then(pl.lit('A note with a "quote",\nover two lines.')),
        )
        with replacing(path) as draft:
            book.select(name if name in book else pl.lit(None).alias(name) for name in LAYOUT).write_csv(draft)
    return path


def simulated_listings(loans: int) -> Path:
    path = CACHE / f"listings-{loans}.csv"
    if not path.exists():
        write_csv(_padded(as_lending_club(marketplace(loans).open_listings())), path)
    return path


def many_listings(count: int) -> Path:
    path = CACHE / f"many-listings-{count}.csv"
    if not path.exists():
        listings = pl.read_csv(simulated_listings(SIZES[0]), infer_schema=False)
        with replacing(path) as draft:
            listings.sample(count, with_replacement=True, seed=0).drop("id").with_row_index("id").write_csv(draft)
    return path


def _padded(loans: pl.DataFrame) -> pl.DataFrame:
    rng = np.random.default_rng(0)

    def noise(name: str) -> np.ndarray:
        if name.endswith("util") or name.startswith(("pct", "percent")):
            return rng.uniform(0, 100, loans.height).round(1)
        return rng.geometric(1 / 20_000 if any(part in name for part in LARGE) else 1 / 6, loans.height) - 1

    return loans.with_columns(
        **{name: noise(name) for name in BUREAU}, **{name: pl.lit(text) for name, text in TEXT.items()}
    )
