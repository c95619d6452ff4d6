"""The names of columns that are written, or written again, after a loan is listed."""

import re

from lendfolio.loans.protected import words_of
from lendfolio.reading.sheet import key

RECORDED_LATER = {
    "Lending Club": """
        loan_status pymnt_plan funded_amnt funded_amnt_inv out_prncp out_prncp_inv total_pymnt total_pymnt_inv
        total_rec_prncp total_rec_int total_rec_late_fee recoveries collection_recovery_fee last_pymnt_d
        last_pymnt_amnt next_pymnt_d last_credit_pull_d last_fico_range_high last_fico_range_low hardship_flag
        hardship_type hardship_reason hardship_status deferral_term hardship_amount hardship_start_date
        hardship_end_date payment_plan_start_date hardship_length hardship_dpd hardship_loan_status
        orig_projected_additional_accrued_interest hardship_payoff_balance_amount hardship_last_payment_amount
        debt_settlement_flag debt_settlement_flag_date settlement_status settlement_date settlement_amount
        settlement_percentage settlement_term""",
    "Prosper": """
        ClosedDate LoanCurrentDaysDelinquent LoanFirstDefaultedCycleNumber LoanMonthsSinceOrigination
        MonthlyLoanPayment LP_CustomerPayments LP_CustomerPrincipalPayments LP_InterestandFees LP_ServiceFees
        LP_CollectionFees LP_GrossPrincipalLoss LP_NetPrincipalLoss LP_NonPrincipalRecoverypayments PercentFunded
        InvestmentFromFriendsCount InvestmentFromFriendsAmount""",
    "Bondora": """
        ReportAsOfEOD BoughtFromResale_Date SoldInResale_Date SoldInResale_Price SoldInResale_Principal OnSaleSince
        ContractEndDate MaturityDate_Last CurrentDebtDaysPrimary CurrentDebtDaysSecondary DebtOccuredOn
        DebtOccuredOnForSecondary DefaultDate LoanStatusActiveFrom ActiveLateCategory WorseLateCategory
        ActiveLateLastPaymentCategory ActiveScheduleFirstPaymentReached LoanCancelled Restructured PrincipalRecovery
        InterestRecovery PlannedPrincipalPostDefault PlannedInterestPostDefault PlannedPrincipalTillDate
        PlannedInterestTillDate RecoveryStage StageActiveSince PrincipalOverdueBySchedule PrincipalPaymentsMade
        InterestAndPenaltyPaymentsMade PrincipalWriteOffs InterestAndPenaltyWriteOffs PrincipalDebtServicingCost
        InterestAndPenaltyDebtServicingCost PrincipalBalance InterestAndPenaltyBalance InterestLateAmount
        PenaltyLateAmount NoteLoanTransfersMainAmount NoteLoanTransfersInterestAmount NoteLoanLateChargesPaid
        GracePeriodStart GracePeriodEnd ReScheduledOn NextPaymentDate NextPaymentNr NrOfScheduledPayments
        NextPaymentSum LastPaymentOn EAD1 EAD2""",
}
# The platforms' forecasts, and the borrower's record with other loans. They only sound like outcomes.
KNOWN_AT_LISTING = """
    exp_default_rate chargeoff_within_12_mths sec_app_chargeoff_within_12_mths num_tl_30dpd num_tl_120dpd_2m
    num_tl_90g_dpd_24m EstimatedLoss ProsperPrincipalOutstanding ExpectedLoss LossGivenDefault ProbabilityOfDefault"""
STATED_INSTALLMENTS = {key("MonthlyLoanPayment")}  # of those recorded later, the ones that may be mapped as such
# A space stands for any separator or none.
SUSPECT = re.compile(
    (
        r"\b(pymnt|hardship|settlement|recover\w*|last fico|last credit pull|out prncp|total rec|loan status|lp"
        r"|charged? off\w*|chg off\w*|written off|write offs?|(is )?default\w*|repaid|paid|arrears|overdue|past due"
        r"|days late|dpd|days delinquent|outstanding|closed|outcome|loss\w*|(last|next|total) payments?"
        r"|(is )?(restructur|re schedul)\w*|forbearance|forborne|payment holiday"
        r"|(payments?|instal+ments) (made|received)"
        r"|(principal|interest|amount) (received|collected|paid|repaid)|(principal|remaining) balance|ead|resale"
        r"|remaining (principal|term|payments)|late (category|fees?|charges?|amount)|debt days|till date"
        r"|collections? (status|stage|fees?|costs?)|months on book|payoff|prepaid (on|date|flag)|bad (loan|flag))\b"
        r"|^(status|investors|investor count|purchase price)$"
    ).replace(" ", " ?")
)
SAYS_WHEN = re.compile(r"(at(timeof)?(listing|application|origination)|beforeloan)$")

_PLATFORM_OF = {key(name): platform for platform, names in RECORDED_LATER.items() for name in names.split()}
_KNOWN = set(map(key, KNOWN_AT_LISTING.split()))


def recorded_later_by(name: str) -> str | None:
    """The platform that is known to fill a column of this name after the listing."""
    return _PLATFORM_OF.get(key(words_of(name)))


def sounds_like_outcome(name: str) -> bool:
    words = words_of(name)
    if key(words) in _KNOWN or SAYS_WHEN.search(key(words)):
        return False
    return bool(recorded_later_by(name) or SUSPECT.search(words))
