version: 1
platform: Harbour Credit
columns:
  loan_id: Contract
  issue_date: Paid out on
  amount: Principal
  term_months: {column: Years, unit: years}
  interest_rate: {column: Rate, unit: percent}
  status: Standing
  last_payment_date: Last instalment
  paid: {column: Collected, minus: Recovered}
  recoveries: Recovered
  grade: Band
  annual_income: {column: Monthly income, times: 12}
statuses:
  current: Performing
  late: [Reminder sent, In collection]
  repaid: Settled
  defaulted: Written off
  never_funded: Withdrawn
features:
  Channel: category
  Dependants: number
