"""The workspace, and what the stages and the commands share of it. It imports nothing heavy."""

from tasks.workspace.folder import KINDS, Request, Workspace

__all__ = ["KINDS", "Request", "Workspace"]
