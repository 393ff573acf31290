"""Where events are sent."""

from starlette.responses import Response

from passavant_registry import webhooks
from passavant_registry.ui.routing import action, page
from passavant_registry.ui.visit import Visit


@page("/webhooks", webhooks.list_webhooks)
def list_webhooks(visit: Visit, made: webhooks.NewWebhook | None = None) -> Response:
    listed = visit(webhooks.list_webhooks)
    return visit.render("webhooks", webhooks=listed, made=made, events=webhooks.DEFAULT_EVENTS)


@action("/webhooks", webhooks.add_webhook, back=list_webhooks)
def add_webhook(visit: Visit) -> Response:
    return list_webhooks(visit, visit(webhooks.add_webhook, visit.form(webhooks.WebhookRequest)))


@action("/webhooks/remove", webhooks.remove_webhook, back=list_webhooks)
def remove_webhook(visit: Visit) -> Response:
    removed = visit(webhooks.remove_webhook, visit.field("which"))
    return visit.done("/webhooks", f"Nothing more is sent to {removed.name}.")
