"""The stages of `dvc.yaml`, and the workspace that they work in."""

import lendfolio  # noqa: F401  (switches usage reporting off before any stage imports a library)
