"""Each way of writing to the registry through MLflow's client: on SQLite, on PostgreSQL, and as a server's admin."""

import shutil
import subprocess
import sys

import mlflow
import pytest
import sqlalchemy as sa
from mlflow import MlflowClient, MlflowException
from mlflow.entities.model_registry import ModelVersionTag, RegisteredModelTag
from mlflow.models import Model
from mlflow.store.model_registry.sqlalchemy_store import SqlAlchemyStore

import mlflow_bym2
from mlflow_bym2.errors import InputError, RefusedError
from mlflow_bym2.registry.guard import GuardedStore, GuardedWorkspaceStore, guarded_store
from mlflow_bym2.schema.ledger import REGISTRY
from tests.evidence_factory import make_evidence
from tests.fixtures.registry import log_evidence

PROMPT = "mlflow.prompt.is_prompt"
everywhere = pytest.mark.parametrize("place", ["sqlite", "postgresql", "server"])
embedded = pytest.mark.parametrize("place", ["sqlite", "postgresql"])


@pytest.fixture
def place():
    return "sqlite"


@pytest.fixture
def registry_uri(place, request, registry_uri):
    if place == "server":
        return request.getfixturevalue("server").url
    return (
        request.getfixturevalue("postgres").create(driver=place.removeprefix("postgresql"))
        if place != "sqlite"
        else registry_uri
    )


@pytest.fixture
def name(fresh_name, add_version, release):
    """A model whose version 1 is live, and whose version 2 is a draft."""
    release(add_version(name=fresh_name).version, fresh_name)
    return add_version(name=fresh_name).name


def log_other_flavor(tmp_path):
    experiment = mlflow.create_experiment(f"other {tmp_path}")
    logged = mlflow.initialize_logged_model("other", experiment_id=experiment)
    (folder := tmp_path / "other").mkdir()
    Model().add_flavor("other", note="bym2 appears here, but not as a flavor").save(folder / "MLmodel")
    MlflowClient().log_model_artifacts(logged.model_id, str(folder))
    return logged


def routes(client, name, other):
    source = client.get_model_version(name, 2).source
    logged = {"model_id": source.removeprefix("models:/")}
    return {
        "alias on a draft": lambda: client.set_registered_model_alias(name, "production", 2),
        "alias in another case": lambda: client.set_registered_model_alias(name, "Production", 2),
        "deleting the alias": lambda: client.delete_registered_model_alias(name, "production"),
        "a stage": lambda: client.transition_model_version_stage(name, 2, "Production"),
        "deleting the live version": lambda: client.delete_model_version(name, 1),
        "deleting the latest, to reuse its number": lambda: client.delete_model_version(name, 2),
        "deleting the model": lambda: client.delete_registered_model(name),
        "renaming": lambda: client.rename_registered_model(name, f"{name}-old"),
        "the state's tag": lambda: client.set_model_version_tag(name, 2, "bym2.state", "approved"),
        "a tag in another case": lambda: client.set_model_version_tag(name, 2, "BYM2.gate.drift", "pass"),
        "deleting a tag": lambda: client.delete_model_version_tag(name, 2, "bym2.model"),
        "the model's tag": lambda: client.set_registered_model_tag(name, "bym2.live", "2"),
        "deleting the model's tag": lambda: client.delete_registered_model_tag(name, "bym2.live"),
        "passing as a prompt": lambda: client._get_registry_client().set_registered_model_tag(name, PROMPT, "true"),
        "tags at creation": lambda: client.create_model_version(name, source, tags={"bym2.state": "live"}, **logged),
        "another flavor": lambda: client.create_model_version(name, other.model_uri, model_id=other.model_id),
        "a copy within the model": lambda: client.copy_model_version(f"models:/{name}/1", name),
    }


@everywhere
def test_every_way_round_the_workflow_is_refused_and_recorded(registry, name, act_as, tmp_path, place):
    act_as("admin")
    attempts = routes(MlflowClient(), name, log_other_flavor(tmp_path))
    for count, (route, attempt) in enumerate(attempts.items(), 1):
        with pytest.raises(MlflowException) as refusal:
            attempt()
        events = registry.events(name, action="refused")
        assert len(events) == count, route
        assert events[-1].reason in refusal.value.message, route
        assert (events[-1].actor, events[-1].authenticated) == ("admin", place == "server"), route
    assert int(MlflowClient().get_model_version_by_alias(name, "production").version) == 1
    assert registry.verify(name).findings == ()


@everywhere
def test_a_copy_under_another_name_does_not_carry_the_state_with_it(registry, name):
    with pytest.raises(MlflowException, match=r"copy|registry alone"):
        MlflowClient().copy_model_version(f"models:/{name}/1", f"{name}-copy")
    assert MlflowClient().search_model_versions(f"name = '{name}-copy'") == []


@everywhere
def test_mlflows_own_alias_call_promotes_an_approved_version_once(registry, name, release):
    client = MlflowClient()
    with pytest.raises(MlflowException, match="must be submitted") as refusal:
        client.set_registered_model_alias(name, "production", 2)
    assert refusal.value.error_code == "PERMISSION_DENIED"
    release(2, name, to="approved")
    for _ in range(2):
        client.set_registered_model_alias(name, "production", "2")
    assert [(e.version, e.actor) for e in registry.events(name, action="promoted")] == [(1, "owner"), (2, "actuary")]
    assert [client.get_model_version(name, number).tags["bym2.state"] for number in (1, 2)] == ["retired", "live"]
    assert client.get_registered_model(name).tags == {"bym2.live": "2"}
    assert [
        int(found.version) for found in client.search_model_versions(f"name = '{name}' and tag.`bym2.state` = 'live'")
    ] == [2]


@everywhere
def test_other_flavors_behave_as_in_stock_mlflow(registry, name, tmp_path):
    client, logged, free = MlflowClient(), log_other_flavor(tmp_path), f"{name}-free"
    mlflow.register_model(logged.model_uri, free, tags={"bym2.state": "anything"})
    client.set_registered_model_alias(free, "production", 1)
    client.transition_model_version_stage(free, 1, "Production")
    client.copy_model_version(f"models:/{free}/1", free)
    assert Model.load(mlflow.artifacts.download_artifacts(f"models:/{free}@production")).flavors.keys() == {"other"}
    with pytest.raises(RefusedError, match="does not govern"):
        registry.check_name(free)
    with pytest.raises(MlflowException, match="does not govern"):
        mlflow.register_model(log_evidence(make_evidence()).model_uri, free)
    client.delete_model_version(free, 1)
    client.rename_registered_model(free, f"{free}r")
    client.delete_registered_model(f"{free}r")
    assert {model.name for model in registry.queue().models} & {name, free} == {name}


def test_a_database_that_governs_nothing_gains_no_table(registry, registry_uri, tmp_path):
    mlflow.register_model(log_other_flavor(tmp_path).model_uri, "free")
    MlflowClient().set_registered_model_alias("free", "production", 1)
    assert registry.queue().models == ()
    assert not [name for name in sa.inspect(sa.create_engine(registry_uri)).get_table_names() if "bym2" in name]


def test_ordinary_tags_aliases_and_descriptions_stay_free_on_a_governed_model(registry, name):
    client = MlflowClient()
    assert f"(/bym2/models/{name}/versions/2)" in client.get_model_version(name, 2).description
    client.set_model_version_tag(name, 2, "team", "pricing")
    client.set_registered_model_alias(name, "candidate", 2)
    client.update_model_version(name, 2, "Quarter three")
    client.update_registered_model(name, "Private motor")
    assert registry.verify(name).findings == ()


@everywhere
def test_a_model_is_governed_however_it_is_registered(registry, fresh_name):
    client, evidence = MlflowClient(), make_evidence()
    client.create_registered_model(fresh_name, tags={"bym2.live": "7"})
    with mlflow.start_run(experiment_id=mlflow.create_experiment(fresh_name)) as run:
        info = mlflow_bym2.log_model(evidence, registered_model_name=fresh_name)
    mlflow.register_model(f"runs:/{run.info.run_id}/model", fresh_name)
    for number, source in enumerate(
        [f"runs:/{run.info.run_id}/model", mlflow.get_logged_model(info.model_id).artifact_location]
    ):
        client.create_registered_model(other := f"{fresh_name}-{number}")
        client.create_model_version(other, source, run.info.run_id, model_id=info.model_id if number else None)
        assert registry.status(other).state == "draft"
    assert [(one.version, one.state) for one in registry.versions(fresh_name)] == [(1, "draft"), (2, "draft")]
    assert registry.status(fresh_name).run_id == run.info.run_id
    assert client.get_registered_model(fresh_name).tags == {"bym2.live": "none"}


def test_a_source_that_holds_no_sound_model_is_refused(registry, name, tmp_path):
    client = MlflowClient()
    edited = shutil.copytree(mlflow.artifacts.download_artifacts(f"models:/{name}@production"), tmp_path / "edited")
    (edited / "evidence" / "record.json").write_text("{}")
    for source, why in [(tmp_path / "absent", "only the bym2 flavor"), (edited, "differ from the manifest")]:
        with pytest.raises(MlflowException, match=why):
            client.create_model_version(name, str(source))
    assert len(client.search_model_versions()) == len(registry.events(name, action="refused")) == 2


def test_a_name_made_as_a_prompt_takes_no_table_and_the_registry_records_that(registry):
    client = MlflowClient()._get_registry_client()
    client.create_registered_model("motor", tags={PROMPT: "true"})
    with pytest.raises(MlflowException, match="is a prompt"):
        client.create_model_version("motor", log_evidence(make_evidence()).model_uri)
    assert registry.events(REGISTRY, action="refused")[0].details["model"] == "motor"


@pytest.mark.parametrize("bad", ["", " motor", "a/b", "a:b", "a?b", "*", "..", "a\nb", "a\0b", "m" * 201])
def test_a_name_that_no_uri_could_hold_is_refused_before_any_work(registry, bad):
    with pytest.raises(InputError, match="name"):
        registry.check_name(bad)


@embedded
def test_a_client_without_the_plugin_is_stopped_by_the_database(registry, registry_uri, name, tmp_path):
    stock = SqlAlchemyStore(registry_uri)
    attempts = [
        lambda: stock.set_registered_model_alias(name, "production", 2),
        lambda: stock.set_registered_model_alias(name, "PRODUCTION", 2),
        lambda: stock.delete_registered_model_alias(name, "production"),
        lambda: stock.transition_model_version_stage(name, 2, "Production", False),
        lambda: stock.delete_model_version(name, 2),
        lambda: stock.delete_registered_model(name),
        lambda: stock.rename_registered_model(name, "other"),
        lambda: stock.create_model_version(name, str(tmp_path)),
        lambda: stock.set_model_version_tag(name, 2, ModelVersionTag("bym2.state", "live")),
        lambda: stock.delete_model_version_tag(name, 2, "bym2.model"),
        lambda: stock.set_registered_model_tag(name, RegisteredModelTag(PROMPT, "true")),
    ]
    for attempt in attempts:
        with pytest.raises(MlflowException, match=r"mlflow-bym2 governs|creation error"):
            attempt()
    stock.update_model_version(name, 2, "Still free to describe")
    assert registry.verify(name).findings == ()


@pytest.mark.parametrize("place", ["postgresql+psycopg2", "postgresql+psycopg"])
def test_the_guard_is_loaded_whichever_driver_is_named(registry, add_version):
    add_version()
    with pytest.raises(MlflowException, match="It is a draft"):
        MlflowClient().set_registered_model_alias("motor", "production", 1)
    assert registry.verify("motor").findings == ()


def test_with_workspaces_on_the_default_one_is_guarded_and_the_others_take_no_table(
    registry, registry_uri, name, monkeypatch
):
    source = MlflowClient().get_model_version(name, 1).source
    monkeypatch.setenv("MLFLOW_ENABLE_WORKSPACES", "true")
    store = guarded_store(registry_uri)
    assert isinstance(store, GuardedWorkspaceStore)
    monkeypatch.setenv("MLFLOW_WORKSPACE", "default")
    with pytest.raises(MlflowException, match="It is a draft"):
        store.set_registered_model_alias(name, "production", 2)
    monkeypatch.setenv("MLFLOW_WORKSPACE", "team")
    store.create_registered_model(name)
    with pytest.raises(MlflowException, match="only in the workspace"):
        store.create_model_version(name, source)


def test_every_public_method_of_mlflows_store_has_been_classed():
    guarded = {name for name in vars(GuardedStore) if not name.startswith("_")}
    through_a_guarded_method = """create_prompt_version delete_prompt delete_prompt_alias delete_prompt_tag
        delete_prompt_version delete_prompt_version_tag set_prompt_alias set_prompt_tag set_prompt_version_tag"""
    changing_nothing_governed = """create_prompt create_registered_model update_registered_model update_model_version
        create_webhook update_webhook delete_webhook test_webhook link_prompts_to_trace link_prompt_version_to_model
        link_prompt_version_to_run"""
    reading = """get_latest_versions get_model_version get_model_version_by_alias get_model_version_download_uri
        get_prompt get_prompt_version get_prompt_version_by_alias get_registered_model get_webhook list_webhooks
        list_webhooks_by_event search_model_versions search_prompt_versions search_prompts search_registered_models"""
    public = {
        name for name in dir(GuardedWorkspaceStore) if name[0] != "_" and callable(getattr(GuardedWorkspaceStore, name))
    }
    assert public == guarded | set(f"{through_a_guarded_method} {changing_nothing_governed} {reading}".split())
    assert not set(through_a_guarded_method.split()) & set(vars(SqlAlchemyStore))


def test_a_client_of_other_models_imports_none_of_the_heavy_layers(registry, name, tmp_path):
    script = f"""if True:
        import sys, mlflow
        client = mlflow.MlflowClient()
        client.create_registered_model("free")
        client.create_model_version("free", {str(tmp_path)!r})
        client.set_registered_model_alias("free", "production", 1)
        print(type(client._get_registry_client().store).__name__, "mlflow_bym2.registry.ledger" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["GuardedStore", "False"]
