"""The model registry: MLflow's versions and aliases, the bundles that they name, and a log of every decision."""

from lendfolio.registry.decisions import Action, Decision
from lendfolio.registry.registry import Registry, VersionInfo
from lendfolio.registry.version import Version

__all__ = ["Action", "Decision", "Registry", "Version", "VersionInfo"]
