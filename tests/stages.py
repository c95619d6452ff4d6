from pathlib import Path

import yaml

STAGES = tuple(yaml.safe_load((Path(__file__).parents[1] / "dvc.yaml").read_text(encoding="utf-8"))["stages"])
