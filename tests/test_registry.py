import json
import lzma
import os
import shutil
import tarfile
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import mlflow
import polars as pl
import psutil
import pytest

from lendfolio import Bundle
from lendfolio.errors import ModelError
from lendfolio.reading import read_loans
from lendfolio.registry import Registry
from lendfolio.registry.model_files import OUTPUTS
from lendfolio.storage import retrieve, store, verify
from lendfolio.valuation.bundle_format import BUNDLE, _learn_claimed_verifiable, read_card


@pytest.fixture
def stored(fitted, tmp_path):
    fitted.save(tmp_path / "bundle")
    return tmp_path / "bundle"


@pytest.fixture(scope="module")
def three_champions(fitted, tmp_path_factory):
    folder = tmp_path_factory.mktemp("three")
    registry = Registry(folder / "registry")
    for number in (1, 2, 3):
        replace(fitted, card=fitted.card | {"data_hash": str(number), "settings": {"model": {"folds": 2}}}).save(folder)
        registry.decide("promoted", registry.register(folder), "Better.")
    return registry.folder.rename(folder / "away")


@pytest.fixture
def registry(three_champions, tmp_path):
    """Nothing is left where it was made, so every test also shows that it can be moved."""
    return Registry(shutil.copytree(three_champions, tmp_path / "100% over there [2]"))


@contextmanager
def tracking(registry):
    """As a user of MLflow alone would connect."""
    mlflow.set_tracking_uri(registry.tracking_uri or f"sqlite:///{registry.folder / 'mlflow.db'}".replace("%", "%25"))
    try:
        yield mlflow.MlflowClient()
    finally:
        mlflow.set_tracking_uri(None)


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


def test_a_version_is_a_pyfunc_model_that_scores_as_its_bundle_does(registry, fitted, market):
    listings = market.open_listings()
    with tracking(registry):
        model = mlflow.pyfunc.load_model("models:/lendfolio@champion")
    signature, table = model.metadata.signature, listings.to_pandas().set_axis(range(1000, 1200))
    assert set(signature.inputs.required_input_names()) >= set(fitted.card["features"]) - {"requested_amount"}
    scores = model.predict(table.assign(purpose=table["purpose"].str.title()))
    assert list(scores) == signature.outputs.input_names()
    assert list(scores.index) == list(table.index)
    assert pl.from_pandas(scores).equals(fitted.score(listings).select(list(OUTPUTS)))
    assert model.predict(table[:0]).empty
    suffixes = {path.suffix for path in registry.folder.glob("bundles/*/*")}
    assert suffixes == {"", ".json", ".safetensors", ".parquet", ".txt", ".yaml"}


def test_a_run_shows_the_settings_the_figures_and_the_card(registry, fitted):
    with tracking(registry) as client:
        run = client.get_run(client.get_model_version("lendfolio", "2").run_id)
        card = mlflow.artifacts.load_dict(f"runs:/{run.info.run_id}/card.json")
    assert (run.data.params, card["data_hash"]) == ({"model.folds": "2"}, "2")
    assert (run.data.metrics["auc"], run.data.metrics["loans"]) == (fitted.card["validation"]["auc"], 6000)


def test_deleting_in_mlflow_breaks_nothing_later(registry, stored):
    client = registry.client
    client.delete_model_version("lendfolio", "2")
    client.delete_experiment(client.get_experiment_by_name("lendfolio").experiment_id)
    registry.decide("rolled back", registry.predecessor(), "Worse.")
    assert registry.aliased("champion").number == 1
    client.delete_model_version("lendfolio", "3")
    assert [read_card(registry.path(version))["data_hash"] for version in registry.withdrawn()] == ["3"]

    registry.decide("promoted", registry.register(stored), "New.")
    with tracking(registry):
        assert len(mlflow.search_runs(experiment_names=["lendfolio"])) == 1
        assert mlflow.pyfunc.load_model("models:/lendfolio/1").metadata.signature

    first = registry.path(registry.version(1))
    client.delete_registered_model("lendfolio")  # so that the numbers start again, for other models
    registry.decide("restored", registry.register(stored), "There was none.")
    assert registry.register(first).number == 2
    assert registry.predecessor().number == 2


def test_a_version_that_is_not_ours_is_passed_over_unless_it_is_champion(registry):
    registry.client.create_model_version("lendfolio", "s3://elsewhere/model")
    assert [version["version"] for version in registry.versions()] == [1, 2, 3]
    registry.client.set_registered_model_alias("lendfolio", "champion", "4")
    with pytest.raises(ModelError, match="version 4, is no Lendfolio model"):
        registry.aliased("champion")


@pytest.mark.parametrize("left", ["as released", "a gap", "half a draft", "only the draft"])
def test_the_versions_of_release_0_1_0_become_models_under_their_numbers(tmp_path, left):
    with tarfile.open(Path(__file__).parent / "releases/0.1.0.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    registry = Registry(tmp_path / "work/registry")
    (registry.folder / "mlflow.release").write_text(mlflow.__version__)
    with tracking(registry) as client:
        client.update_model_version("lendfolio", "2", "My own note.")
        if left == "a gap":
            client.delete_model_version("lendfolio", "1")
        elif left == "half a draft":
            client.create_registered_model("lendfolio-upgrading")
        elif left == "only the draft":
            Registry(registry.folder).client.rename_registered_model("lendfolio", "lendfolio-upgrading")

        aliases = {it["version"]: it["aliases"] for it in registry.versions()}
        assert aliases == {2: ["challenger"]} | ({} if left == "a gap" else {1: ["champion"]})
        assert [model.name for model in client.search_registered_models()] == ["lendfolio"]
        second = client.get_model_version("lendfolio", "2")
        card = mlflow.artifacts.load_dict(f"runs:/{second.run_id}/card.json")
        assert (second.description, card["valuation"]["fusion"]) == ("My own note.", "fitted")
        model = mlflow.pyfunc.load_model(f"models:/lendfolio/{min(aliases)}")
    scores = model.predict(read_loans(tmp_path / "work/data/raw/listings/listings.csv").loans.to_pandas())
    assert list(scores["pd"]) == pl.read_csv(tmp_path / "expected/scores.csv")["pd"].to_list()


def test_versions_aliases_and_rollbacks_survive_a_move(registry):
    assert registry.register(registry.path(registry.version(3))).number == 3
    with registry.log_file.open("a") as log:
        log.write('{"cut short')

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
    with tracking(yours):
        assert mlflow.pyfunc.load_model("models:/lendfolio@champion").metadata.signature


def test_what_release_0_1_0_put_in_a_shared_store_becomes_a_model(stored, tmp_path):
    registry = Registry(tmp_path / "mine", f"sqlite:///{tmp_path}/team.db")
    with tracking(registry) as client:
        run = client.create_run(client.create_experiment("lendfolio", (tmp_path / "files").as_uri())).info.run_id
        client.log_artifacts(run, stored, "bundle")
        client.create_registered_model("lendfolio")
        client.create_model_version("lendfolio", f"runs:/{run}/bundle", run, {"bundle": verify(stored)})
        lost = client.create_run(client.create_experiment("other", (stored / "state.json/files").as_uri())).info.run_id
        client.create_model_version("lendfolio", f"runs:/{lost}/bundle", lost, {"bundle": verify(stored)})
        assert len(registry.versions()) == 2  # though nothing can be written for the second
        assert mlflow.pyfunc.load_model("models:/lendfolio/1").metadata.signature


def test_an_alias_moved_in_mlflow_is_seen_though_the_last_answer_is_remembered(registry):
    unconnected = Registry(registry.folder)
    assert (unconnected.aliased("champion").number, "client" in vars(unconnected)) == (3, False)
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
    state["model"]["hidden"] = state["model"]["features"][:, 0, :0]  # no units, as the whole step gives it
    store(state, tmp_path, BUNDLE)
    before = bundle.score(spelt(market.open_listings(), "verified"))
    for word in ("verified", "claimed_verifiable"):
        now = Bundle.load(tmp_path).score(spelt(market.open_listings(), word))
        assert now["pd"].to_numpy() == pytest.approx(before["pd"].to_numpy(), abs=2e-6)
        assert now["flags"].equals(before["flags"])
