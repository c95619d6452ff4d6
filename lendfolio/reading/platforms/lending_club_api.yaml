# A reply of Lending Club's listings API. Most of its names differ from the download's only in case.
extends: lending_club_listings
platform: Lending Club API
columns:
  amount: loanAmount
  requested_amount: loanAmount
  available: {column: loanAmount, minus: fundedAmount}
  employment_years: {column: empLength, unit: months}
  revolving_utilisation: {column: revolUtil, unit: percent}
