# Lending Club's loan books, in every public layout from 52 to 151 columns.
version: 1
platform: Lending Club
optional_columns: true
columns:
  loan_id: id
  issue_date: issue_d
  listed_date: list_d
  amount: [funded_amnt, loan_amnt]
  term_months: term
  interest_rate: int_rate
  status: loan_status
  last_payment_date: last_pymnt_d
  paid: {column: total_pymnt, minus: recoveries}
  recoveries: recoveries
  collection_fees: collection_recovery_fee
  balance: out_prncp

  requested_amount: loan_amnt
  installment: installment
  grade: grade
  sub_grade: sub_grade
  purpose:
    column: purpose
    values:  # the names that listings show
      Business: small_business
      Car financing: car
      Credit card refinancing: credit_card
      Green loan: renewable_energy
      Home buying: house
      Home down payment: house
      Learning and training: educational
      Medical expenses: medical
      Moving and relocation: moving
      Wedding expenses: wedding
  state: addr_state
  application_type: {column: application_type, values: {Joint App: joint}}
  home_ownership: {column: home_ownership, values: {ANY: other, NONE: other}}
  income_verification:
    - column: verification_status
      values: {VERIFIED - income: verified, VERIFIED - income source: source_verified}
    - column: is_inc_v
      values: {"TRUE": verified, "FALSE": not_verified}
  employment_years: emp_length
  annual_income:  # a joint loan rests on both borrowers' figures
    - {column: annual_inc_joint, unless: {application_type: Individual}, zero_needs: annual_inc_joint}
    - annual_inc
  debt_to_income:
    - {column: dti_joint, unit: percent, unless: {application_type: Individual}, zero_needs: annual_inc_joint}
    - {column: dti, unit: percent}
  credit_score: fico_range_low
  first_credit_date: earliest_cr_line
  inquiries_6m: inq_last_6mths
  delinquencies_2y: delinq_2yrs
  current_delinquencies: acc_now_delinq
  # Early files write 0 for never. An event in this very month is also in the count.
  months_since_delinquency: {column: mths_since_last_delinq, zero_needs: delinq_2yrs}
  months_since_public_record: {column: mths_since_last_record, zero_needs: pub_rec}
  public_records: pub_rec
  bankruptcies: pub_rec_bankruptcies
  open_accounts: open_acc
  total_accounts: total_acc
  revolving_balance: revol_bal
  revolving_utilisation: revol_util  # served with a percent sign, which a spreadsheet turns into a fraction
  accounts_opened_6m: open_acc_6m
  accounts_opened_12m: num_tl_op_past_12m
  accounts_opened_24m: acc_open_past_24mths
  inquiries_12m: inq_last_12m
  months_since_inquiry: mths_since_recent_inq
  months_since_new_account: mo_sin_rcnt_tl
  months_since_new_card: mths_since_recent_bc
  mortgages: mort_acc
  accounts_with_balance: num_rev_tl_bal_gt_0
  card_utilisation: {column: bc_util, unit: percent}
  card_credit_available: bc_open_to_buy
  card_limit: total_bc_limit
  cards_near_limit: {column: percent_bc_gt_75, unit: percent}
  total_credit_limit: tot_hi_cred_lim
  total_balance: tot_cur_bal
  accounts_never_late: {column: pct_tl_nvr_dlq, unit: percent}
statuses:
  current: [Issued, Current, "Does not meet the credit policy. Status:Current"]
  late:
    - In Grace Period
    - Late (16-30 days)
    - Late (31-120 days)
    - "Does not meet the credit policy. Status:In Grace Period"
    - "Does not meet the credit policy. Status:Late (16-30 days)"
    - "Does not meet the credit policy. Status:Late (31-120 days)"
  repaid: [Fully Paid, "Does not meet the credit policy. Status:Fully Paid"]
  defaulted:
    - Default
    - Charged Off
    - "Does not meet the credit policy. Status:Default"
    - "Does not meet the credit policy. Status:Charged Off"
days_late:  # the start of each band
  In Grace Period: 1
  Late (16-30 days): 16
  Late (31-120 days): 31
