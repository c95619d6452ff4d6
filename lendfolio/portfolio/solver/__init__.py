"""The fast solver of the portfolio programme."""
