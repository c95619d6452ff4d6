# Lending Club's download of open listings.
extends: lending_club
kind: listings
usual_date_order: month_first
columns:
  issue_date: [list_d, accept_d, credit_pull_d, issue_d]
  activity_date: review_status_d
  expiry_date: exp_d
  amount: loan_amnt
  available: {column: loan_amnt, minus: funded_amnt}
  review_status: review_status
