"""Bringing a workspace of an earlier release into the present format."""

from lendfolio.workspace.upgrade.procedure import Upgrade, upgrade

__all__ = ["Upgrade", "upgrade"]
