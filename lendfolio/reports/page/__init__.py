"""The pages. Each is one file that asks nothing of the network."""

from lendfolio.reports.page.rendering import render, render_drift, render_validation

__all__ = ["render", "render_drift", "render_validation"]
