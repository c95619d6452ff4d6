"""The stages of `dvc.yaml`. Each module has `run(workspace)`, which loads, calls the library and saves."""

import lendfolio  # noqa: F401  (switches usage reporting off before any stage imports a library)
