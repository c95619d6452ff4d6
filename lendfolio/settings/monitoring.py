from pydantic import Field

from lendfolio.checked import Settings


class MonitoringSettings(Settings):
    material: float = Field(default=0.1, gt=0, le=1)
    significance: float = Field(default=0.01, gt=0, lt=0.5)
    drift_share: float = Field(default=0.25, gt=0, le=1)
    retrain_on_drift: bool = False
