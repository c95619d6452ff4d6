"""Scoring over HTTP with the workspace's champion."""

from functools import partial

from lendfolio.registry.serving import ChampionServer, serve
from lendfolio.workspace import Workspace
from lendfolio.workspace.models import registry_of, required_champion


def serve_champion(workspace: Workspace, port: int) -> None:
    serve(ChampionServer(partial(required_champion, workspace), registry_of(workspace).model), port)
