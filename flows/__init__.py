"""Prefect: the flows, their deployments and alerts, and the server."""

import lendfolio  # noqa: F401  (switches usage reporting off before Prefect is imported)
