# Prosper's prosperLoanData.csv.
version: 1
platform: Prosper
optional_columns: true
repeats_differ_in: platform_score
columns:
  loan_id: ListingKey  # which the bids refer to
  issue_date: LoanOriginationDate
  listed_date: ListingCreationDate
  closed_date: ClosedDate
  amount: LoanOriginalAmount
  term_months: Term
  interest_rate: BorrowerRate
  status: LoanStatus
  days_late: LoanCurrentDaysDelinquent
  paid: LP_CustomerPayments
  recoveries:
    column: LP_GrossPrincipalLoss
    minus: LP_NetPrincipalLoss
    plus: LP_NonPrincipalRecoverypayments
    at_least: 0  # the net loss is often a few cents above the gross
  service_fees: {column: LP_ServiceFees, times: -1}
  collection_fees: {column: LP_CollectionFees, times: -1}
  balance: {column: LoanOriginalAmount, minus: LP_CustomerPrincipalPayments}

  requested_amount: LoanOriginalAmount
  installment: MonthlyLoanPayment  # changed when a loan closes, so it only checks the terms
  grade:  # the scale used until mid-2009 has the same letters for other risks
    - ProsperRating (Alpha)
    - {column: CreditGrade, prefix: OLD_}
  platform_score: ProsperScore
  purpose:
    column: ListingCategory (numeric)
    values:
      0: not_available
      1: debt_consolidation
      2: home_improvement
      3: small_business
      4: personal
      5: educational
      6: car
      7: other
      8: baby_and_adoption
      9: boat
      10: cosmetic_procedure
      11: engagement_ring
      12: renewable_energy
      13: household_expenses
      14: major_purchase
      15: medical
      16: motorcycle
      17: recreational_vehicle
      18: taxes
      19: vacation
      20: wedding
  state: BorrowerState
  home_ownership: {column: IsBorrowerHomeowner, values: {"True": own, "False": rent}}
  income_verification:  # the borrower claims to have documents; nobody is said to have seen them
    column: IncomeVerifiable
    values: {"True": claimed_verifiable, "False": not_verified}
  employment_status: EmploymentStatus
  employment_years: {column: EmploymentStatusDuration, unit: months}
  annual_income: {column: StatedMonthlyIncome, times: 12}
  debt_to_income: {column: DebtToIncomeRatio, unit: fraction}
  credit_score: CreditScoreRangeLower
  first_credit_date: FirstRecordedCreditLine
  inquiries_6m: InquiriesLast6Months
  current_delinquencies: CurrentDelinquencies
  delinquencies_7y: DelinquenciesLast7Years
  public_records: PublicRecordsLast10Years
  open_accounts: OpenCreditLines
  total_accounts: TotalTrades
  revolving_balance: RevolvingCreditBalance
  card_utilisation: {column: BankcardUtilization, unit: fraction}
  card_credit_available: AvailableBankcardCredit
  accounts_never_late: {column: TradesNeverDelinquent (percentage), unit: fraction}
  accounts_opened_6m: TradesOpenedLast6Months
  previous_loans: TotalProsperLoans
statuses:
  current: [Current, FinalPaymentInProgress]
  late:
    - Past Due (1-15 days)
    - Past Due (16-30 days)
    - Past Due (31-60 days)
    - Past Due (61-90 days)
    - Past Due (91-120 days)
    - Past Due (>120 days)
  repaid: Completed
  defaulted: [Chargedoff, Defaulted]
  never_funded: Cancelled
