"""Who defaults and when: a Gaussian mixture of borrowers under a mixture of hazard experts.

Other packages know a model only as a `RiskModel`. The estimator, `lendfolio.DefaultModel`, is not imported here,
so that whatever needs no model needs no torch.
"""

from lendfolio.risk.interface import RiskModel

__all__ = ["RiskModel"]
