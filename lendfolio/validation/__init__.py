"""What must be true of every loan, checked by polars or by Great Expectations."""

from lendfolio.validation.expectations import in_great_expectations
from lendfolio.validation.rules import RULES, Checker, faults_in, in_polars

__all__ = ["RULES", "Checker", "faults_in", "in_great_expectations", "in_polars"]
