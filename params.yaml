# Every value here is the default. A misspelt key or a bad value stops a run before it starts.
format: 2  # of the workspace

data:  # how files are read; what is null is decided from each file
  max_quarantined_share: 0.05  # a file with more bad rows than this stops the run
  snapshot_date: null  # when the newest loan book was taken; by default, its last activity
  date_order: null  # day_first or month_first
  decimal_mark: null  # point or comma
  rate_unit: null  # percent or fraction
  encoding: null  # of text that is neither Unicode nor Western Windows, such as cp1250
  accept: []  # anomalies to go on despite: vanished_loans, falling_payments, odd_installments

history:  # which loans the model learns from, and how their outcomes count
  as_of: null  # rewind the book to this date, in quotes: "2011-01-01"
  issued_from: null
  issued_until: null
  where: null  # a condition on the standard columns, such as "term_months = 36"
  charge_off_lag: 5  # months from a loan's last payment until its default is known
  late_default_chance: [0.35, 0.65, 0.8, 0.9, 0.95]  # of a loan 1, 2, 3... months behind
  service_fee: 0.01  # of each payment, unless the book states its fees
  fee_free_payoff_months: 0  # no fee is taken from a balance repaid so early; Lending Club's was 12

model:  # what is null is chosen from the book
  clusters: null
  experts: null
  penalty: null  # 1 is usual; more keeps the weights nearer the prior
  folds: 5  # members of the ensemble, each leaving out one fold
  exclude_features: []
  confirmed_features: []  # known at listing, though they predict suspiciously well
  seed: 0
  hidden_units: null  # for interactions: an even number, and 0 for none
  device: cpu  # or cuda, whose orders may differ slightly between machines

valuation:
  fusion: residual  # residual, fitted, or the paper's correlation
  record_prior_loans: 10  # an investor's record is shrunk as if by this many average loans

portfolio:
  budget: 15000  # all the money put into the account, lent or not
  objective: least_risk  # least_risk, least_shortfall, most_return (needs max_risk) or best_sharpe
  target_irr: null  # by default 0.07, unless target_return is set
  target_return: null  # aim at this return instead; target_irr must then be null
  max_risk: null  # the deviation of the account's return, from luck, the economy and the model together
  risk_free: 0.025
  note: 25  # orders are multiples of this
  min_stake: null  # by default, one note
  max_per_loan: null  # by default, 5% of the budget
  grade_cap: {}  # shares of the budget: 0.4 for every grade, or {G: 0.05, "*": 0.4}
  term_cap: {}
  purpose_cap: {}
  state_cap: {}
  caps: {}  # the same for any column: {cluster: 0.3, home_ownership: {rent: 0.2}}
  where: null  # buy only listings that meet this, such as "grade IN ('A', 'B')"
  keep_flagged: false  # buy listings that are outside the history
  keep_expired: false
  risk_model: correlated  # or the paper's independent, which counts only each loan's own luck
  default_correlation: 0.05  # how far the economy moves defaults together

monitoring:
  material: 0.1  # a smaller change in performance starts no retrain
  significance: 0.01  # the chance of a false alarm, shared by all checks
  drift_share: 0.25  # the listings have drifted when this share of the columns has
  retrain_on_drift: false

registry:
  tracking_uri: null  # any MLflow store; by default, SQLite in registry/
  name: lendfolio
  approval: false  # a challenger that passes the gate waits for `lendfolio models promote`

operations:  # for `lendfolio serve`
  name: null  # of the deployments; by default, the workspace folder's
  orders_schedule: "0 7 * * *"  # cron, or null for none
  monitor_schedule: "0 6 * * *"
  timezone: UTC
  max_listings_age_days: 3  # with older data, a scheduled run withholds orders and alerts
  max_book_age_days: 75
  cool_down_days: 7  # between retrains that the monitor starts
  alert_blocks: []  # Prefect notification blocks, such as slack-webhook/credit-team
  dask_scheduler: null  # an address such as tcp://127.0.0.1:8786
