"""Notifications, as Prefect's automations and blocks. They can be seen, and switched off, in its UI."""

from typing import Any

from apprise import Apprise
from prefect.automations import AutomationCore, EventTrigger, SendNotification
from prefect.blocks.notifications import CustomWebhookNotificationBlock, SlackWebhook
from prefect.client.orchestration import SyncPrefectClient

from civicflow.errors import InputError
from civicflow.flows.deploy import FLOW
from civicflow.settings import Settings
from civicflow.tasks.artifacts import CHANGED, QUIET

OF_OUR_FLOW = {"prefect.resource.role": "flow", "prefect.resource.name": FLOW}
SOURCE = "{{ event.resource.name }}"

# A failure's cause may quote a record, so the message only says where to read it.
NOTICES: dict[str, tuple[dict[str, Any], str, str]] = {
    "civicflow: a run failed": (
        {"expect": {"prefect.flow-run.Failed", "prefect.flow-run.Crashed"}, "match_related": OF_OUR_FLOW},
        "civicflow: {{ flow_run.name }} did not finish",
        "The run {{ event.event.split('.')[-1] | lower }}. `civicflow status` gives cause and remedy.",
    ),
    "civicflow: records changed": (
        {"expect": {CHANGED}},
        f"civicflow: {SOURCE} has changed",
        "{{ event.payload.summary }}. `civicflow changes {{ event.payload.study }}` lists them.",
    ),
    "civicflow: a source is quiet": (
        {"expect": {QUIET}},
        f"civicflow: {SOURCE} is quiet",
        "{{ event.payload.summary }}",
    ),
}


def set_up_notifications(client: SyncPrefectClient) -> None:
    """Send notices to the addresses in CIVICFLOW_NOTIFY, and to no others."""
    addresses = Settings().notify
    blocks = [_block(address) for address in (addresses.get_secret_value().split() if addresses else [])]
    saved = [block.save(f"civicflow-{place}", overwrite=True) for place, block in enumerate(blocks, 1)]
    for name, (trigger, subject, body) in NOTICES.items():
        old = client.read_automations_by_name(name)
        for automation in old:
            client.delete_automation(automation.id)
        if saved:
            actions = [
                SendNotification(block_document_id=block, subject=subject, body=body) for block in saved
            ]
            enabled = all(automation.enabled for automation in old)
            client.create_automation(
                AutomationCore(
                    name=name, trigger=EventTrigger(**trigger), actions=[*actions], enabled=enabled
                )
            )


def _block(address: str) -> Any:
    if address.startswith(("http://", "https://")):  # Slack and its like read `text`.
        message = {"text": "{{subject}}\n{{body}}", "subject": "{{subject}}", "body": "{{body}}"}
        return CustomWebhookNotificationBlock(
            name="civicflow", url="{{address}}", json_data=message, secrets={"address": address}
        )
    if not Apprise().add(address):
        raise InputError(
            "CIVICFLOW_NOTIFY holds something that is no address. Write a webhook's https:// address, or "
            "mailtos://USER:PASSWORD@SERVER?to=YOU@EXAMPLE.ORG, with spaces between several."
        )
    # Prefect has no block for plain SMTP. This one, despite its name, hands any address on to Apprise.
    return SlackWebhook(url=address)
