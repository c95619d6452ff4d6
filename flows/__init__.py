"""Prefect flows, their schedules and triggers, and the command line that starts them."""

import gc
import os

import lendfolio  # noqa: F401  (switches usage reporting off before Prefect and DVC are imported)

# Our helper processes must not take a `tasks.py` or `flows/` in the current folder for ours.
os.environ["PYTHONSAFEPATH"] = "1"
# Importing the libraries makes a million lasting objects, and the collector would walk them again and again.
gc.set_threshold(50_000, 20, 100)
