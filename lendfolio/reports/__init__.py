"""A run's figures as one offline page, and as a few sentences."""

from lendfolio.reports.facts import facts_of_listings, facts_of_orders
from lendfolio.reports.page import render
from lendfolio.reports.words import describe_model, headline

__all__ = ["describe_model", "facts_of_listings", "facts_of_orders", "headline", "render"]
