import json
import lzma
import os
import shutil
from dataclasses import replace
from pathlib import Path

import polars as pl
import psutil
import pytest

from lendfolio import Bundle
from lendfolio.errors import ModelError
from lendfolio.registry import Registry
from lendfolio.storage import retrieve, store
from lendfolio.valuation.bundle_format import BUNDLE, _learn_claimed_verifiable


@pytest.fixture
def stored(fitted, tmp_path):
    fitted.save(tmp_path / "bundle")
    return tmp_path / "bundle"


def test_a_stored_bundle_scores_the_same_and_holds_no_pickle(fitted, stored, market):
    assert Bundle.load(stored).score(market.open_listings()).equals(fitted.score(market.open_listings()))
    assert {path.suffix for path in stored.iterdir()} == {".json", ".safetensors", ".parquet"}


def test_any_damaged_file_is_refused(stored):
    for path in stored.iterdir():
        whole = path.read_bytes()
        path.write_bytes(whole[:-3])
        with pytest.raises(ModelError, match="damaged"):
            Bundle.load(stored)
        path.write_bytes(whole)


def test_a_later_format_is_refused(stored):
    manifest = stored / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
    with pytest.raises(ModelError, match="later release"):
        Bundle.load(stored)


def test_versions_aliases_and_rollbacks_survive_a_move(fitted, tmp_path):
    registry = Registry(tmp_path / "here")
    for number in (1, 2, 3):
        replace(fitted, card=fitted.card | {"data_hash": str(number)}).save(tmp_path / "bundle")
        registry.decide("promoted", registry.register(tmp_path / "bundle"), "Better.")
    assert registry.register(tmp_path / "bundle").number == 3
    with registry.log_file.open("a") as log:
        log.write('{"cut short')

    registry = Registry(shutil.move(tmp_path / "here", tmp_path / "100% over there"))
    for expected in (2, 1):
        registry.decide("rolled back", registry.predecessor(), "Worse.")
        assert registry.aliased("champion").number == expected
        assert int(registry.client.get_model_version_by_alias("lendfolio", "champion").version) == expected
    assert Bundle.load(registry.path(registry.aliased("champion"))).card["data_hash"] == "1"
    assert [version.number for version in registry.withdrawn()] == [2, 3]
    assert len(registry.decisions()) == 5


def test_a_shared_store_serves_a_registry_that_has_no_files(stored, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    uri = f"sqlite:///{tmp_path}/team.db"
    mine, yours = Registry(tmp_path / "mine", uri), Registry(tmp_path / "yours", uri)
    mine.decide("promoted", mine.register(stored), "The first.")
    assert (yours.path(yours.aliased("champion")) / "state.json").read_bytes() == (stored / "state.json").read_bytes()


def test_an_alias_moved_in_mlflow_is_seen_though_the_last_answer_is_remembered(fitted, tmp_path):
    registry = Registry(tmp_path / "registry")
    for number in (1, 2):
        replace(fitted, card=fitted.card | {"data_hash": str(number)}).save(tmp_path / "bundle")
        registry.decide("promoted", registry.register(tmp_path / "bundle"), "Better.")
    unconnected = Registry(registry.folder)
    assert (unconnected.aliased("champion").number, "client" in vars(unconnected)) == (2, False)
    registry.client.set_registered_model_alias("lendfolio", "champion", "1")
    assert unconnected.aliased("champion").number == 1


def test_no_open_file_is_renamed_as_windows_would_refuse(stored, tmp_path, monkeypatch):
    def refusing(rename):
        def checked(source, target, **options):
            held = [Path(file.path) for file in psutil.Process().open_files()]
            assert not [path for path in held if path.is_relative_to(source) or path == Path(target)]
            renamed.append(source)
            return rename(source, target, **options)

        return checked

    renamed, registry = [], Registry(tmp_path / "registry")
    monkeypatch.setattr(os, "rename", refusing(os.rename))
    monkeypatch.setattr(os, "replace", refusing(os.replace))
    registry.decide("promoted", registry.register(stored), "The first.")
    assert renamed


def test_a_database_that_a_kill_left_half_made_is_made_again(stored, tmp_path):
    (folder := tmp_path / "registry").mkdir()
    (folder / "mlflow.db").write_bytes(b"SQLite format 3, and then the power went")
    (folder / "mlflow.db.unfinished").touch()
    assert Registry(folder).aliased("champion") is None
    assert Registry(folder).register(stored).number == 1


@pytest.mark.parametrize("was_killed", [False, True])
def test_the_database_of_an_earlier_mlflow_is_upgraded(tmp_path, was_killed):
    earlier = lzma.decompress((Path(__file__).parent / "releases/mlflow-3.10.db.xz").read_bytes())
    (tmp_path / "mlflow.db").write_bytes(earlier[:50_000] if was_killed else earlier)
    if was_killed:
        (tmp_path / "mlflow.db.unmigrated").write_bytes(earlier)
    assert Registry(tmp_path).aliased("champion") == (1, "abc")
    assert (tmp_path / "mlflow.db.backup").read_bytes() == earlier


def test_a_model_of_format_1_takes_prospers_claim_for_what_it_knew_as_verified(market, quick, tmp_path):
    def spelt(loans, word):
        return loans.with_columns(pl.col("income_verification").replace(["source_verified", "verified"], word))

    bundle = Bundle.fit(spelt(market.book().gather_every(3), "verified"), model=quick)
    bundle.save(tmp_path)
    state = retrieve(tmp_path, BUNDLE)
    _learn_claimed_verifiable(state["model"])
    store(state, tmp_path, BUNDLE)
    before = bundle.score(spelt(market.open_listings(), "verified"))
    for word in ("verified", "claimed_verifiable"):
        now = Bundle.load(tmp_path).score(spelt(market.open_listings(), word))
        assert now["pd"].to_numpy() == pytest.approx(before["pd"].to_numpy(), abs=2e-6)
        assert now["flags"].equals(before["flags"])
