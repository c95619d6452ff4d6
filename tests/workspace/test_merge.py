"""What a later release may do to `dvc.yaml` and `params.yaml`."""

from pathlib import Path

import pytest

from lendfolio.errors import SettingsError
from lendfolio.workspace.params import WORKSPACE
from lendfolio.workspace.upgrade import Upgrade
from lendfolio.workspace.upgrade.merge import Merge
from lendfolio.workspace.upgrade.procedure import RELEASED
from lendfolio.workspace.yaml_files import read_yaml, write_yaml

GRAPH = """\
stages:
  read:
    cmd: lendfolio stage read
    deps: [raw, old]
  gone:
    cmd: lendfolio stage gone
"""
NEXT_GRAPH = """\
stages:
  read:
    cmd: lendfolio stage read --fast
    deps: [raw, new]
  check:
    cmd: lendfolio stage check
"""


@pytest.fixture
def merged(tmp_path):
    def merge(own, released, present, **options):
        files = []
        for name, text in {"own": own, "released": released, "present": present}.items():
            (tmp_path / name).write_text(text)
            files.append(read_yaml(tmp_path / name, to_edit=name != "released"))
        merging = Merge("a file", **options)
        merging.into(*files)
        write_yaml(files[0], tmp_path / "own")
        return (tmp_path / "own").read_text(), merging.changed

    return merge


def test_our_changes_are_made_and_the_users_stay(merged):
    def edited(graph):
        return "# Mine.\n" + graph.replace("[raw,", "[raw, extra,") + "  mine:\n    cmd: make  # weekly\n"

    text, changed = merged(edited(GRAPH), GRAPH, NEXT_GRAPH)
    assert text == edited(NEXT_GRAPH)
    assert Upgrade(changed).changed_the_order_of_work
    assert merged(text, GRAPH, NEXT_GRAPH) == (text, [])


def test_what_the_user_has_changed_is_not_ours_to_replace(merged):
    text, _ = merged(GRAPH.replace("lendfolio stage", "my"), GRAPH, NEXT_GRAPH)
    assert "cmd: my read\n" in text
    assert "cmd: my gone\n" in text


def test_a_users_stage_is_never_taken_for_a_new_one_of_ours(merged):
    with pytest.raises(SettingsError, match=r"needs stages\.check"):
        merged(GRAPH + "  check:\n    cmd: make check\n", GRAPH, NEXT_GRAPH)


def test_new_settings_come_with_their_comments_and_no_value_changes(merged):
    released = "model:\n  folds: 5\n  seed: 0\n  old: 1\n"
    present = "model:\n  folds: 9\n  device: cpu  # or cuda\n  seed: 0\n"
    text, _ = merged("model:\n  folds: 5\n  old: 2\n", released, present, keeps_values=True)
    assert text == "model:\n  folds: 5\n  device: cpu  # or cuda\n"


def test_the_template_and_every_earlier_format_are_there_to_merge():
    assert read_yaml(Path(__file__).parents[2] / "params.yaml")["format"] == WORKSPACE.current
    for version in range(1, WORKSPACE.current):
        assert read_yaml(RELEASED / f"params-{version}.yaml")["format"] == version
        assert read_yaml(RELEASED / f"graph-{version}.yaml")["stages"]
