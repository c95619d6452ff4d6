"""Prefect flows, their schedules and triggers, and the command line that starts them."""

import lendfolio  # noqa: F401  (switches usage reporting off before Prefect and DVC are imported)
