"""A workspace: its paths, settings, locks and upgrades, and the operations that commands, flows and stages share.

Open one with `opening.open_workspace`. Operations import the model's libraries only when they need them.
"""

from lendfolio.workspace.folder import KINDS, Request, Workspace

__all__ = ["KINDS", "Request", "Workspace"]
