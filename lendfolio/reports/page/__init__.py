"""The report: one file that asks nothing of the network."""

from lendfolio.reports.page.rendering import render

__all__ = ["render"]
