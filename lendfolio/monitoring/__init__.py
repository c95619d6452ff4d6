"""Whether the listings have changed, whether the champion is still right, and whether a challenger is better."""

from lendfolio.monitoring.drift import drift, drift_report
from lendfolio.monitoring.gate import Verdict, judge
from lendfolio.monitoring.performance import performance

__all__ = ["Verdict", "drift", "drift_report", "judge", "performance"]
