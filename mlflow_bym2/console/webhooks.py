"""Events of the ledger, sent to MLflow's webhooks. Its list of event types is closed, so two of them carry ours."""

from typing import Any

from mlflow.entities.webhook import WebhookEvent
from mlflow.webhooks.delivery import deliver_webhook

from mlflow_bym2.registry.guard import BY_ALIAS
from mlflow_bym2.registry.names import ALIAS, TAG_PREFIX
from mlflow_bym2.schema.ledger import Event


def announce(store: Any, event: Event) -> None:
    def deliver(kind: str, **payload: str) -> None:
        about = {"name": event.name, "version": str(event.version or "")}
        deliver_webhook(event=WebhookEvent.from_str(kind), payload=about | payload, store=store)

    deliver("model_version_tag.set", key=f"{TAG_PREFIX}event", value=event.model_dump_json(exclude={"details"}))
    # MLflow announces an alias that was set through its own API.
    if event.action in ("promoted", "rolled_back") and event.reason != BY_ALIAS:
        deliver("model_version_alias.created", alias=ALIAS)
