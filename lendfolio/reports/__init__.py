"""Results for people: in sentences and tables here, and as one offline page in `page`."""

from lendfolio.reports.prose import describe, describe_account, describe_outlook
from lendfolio.reports.sentences import describe_model, headline
from lendfolio.reports.tables import table

__all__ = ["describe", "describe_account", "describe_model", "describe_outlook", "headline", "table"]
