"""Waits for the cluster to add workers, and fails early if the autoscaler cannot add them."""

import json
import re
import time
from typing import Any

import ray

from toxspans.errors import ToxspansError

WORKER_TIMEOUT_MINUTES = 45
"""For the first worker to start and to download the model."""
_POLL_SECONDS = 2
_MIN_REJECTIONS = 3
"""The autoscaler reports once a round, and a single report may be based on stale state."""
_REJECTION_PREFIX = "No available node types can fulfill"
_EVENT_LOG = "events/event_AUTOSCALER.log"
_MAX_EVENTS = 1_000


def wait_for_resources(
    reference: Any, description: str, *, request_pattern: str | None, infeasible_message: str
) -> None:
    """Return once the object `reference` is ready.

    Args:
        reference: The result of a task, or of a placement group's `ready`.
        description: The awaited resources, such as "a GPU worker", for the timeout's message.
        request_pattern: A regular expression that identifies the request in the autoscaler's
            events, or None if the cluster already has the resources.
        infeasible_message: The error's message if the autoscaler rejects the request.

    Raises:
        ToxspansError: No node type can serve the request, or the wait timed out.
    """
    deadline = time.monotonic() + 60 * WORKER_TIMEOUT_MINUTES
    stale_rejections = _list_rejections(request_pattern)
    while not ray.wait([reference], timeout=_POLL_SECONDS)[0]:
        rejections = _list_rejections(request_pattern)
        if stale_rejections is None:
            stale_rejections = rejections
        elif rejections and len(rejections - stale_rejections) >= _MIN_REJECTIONS:
            raise ToxspansError(infeasible_message)
        if time.monotonic() > deadline:
            raise ToxspansError(
                f"waited {WORKER_TIMEOUT_MINUTES} minutes for {description}: see `ray status`"
            )


def _list_rejections(request_pattern: str | None) -> set[str] | None:
    """Return the ids of the events that report the request as infeasible, or None if unknown."""
    if request_pattern is None:
        return None
    try:
        events = _read_events()
    except Exception:
        # The state API needs `ray[default]` and a reachable dashboard, and its errors have no
        # common type. Without it the job still runs, and only the timeout applies.
        return None
    pattern = re.compile(f"{_REJECTION_PREFIX} {request_pattern}")
    return {event["event_id"] for event in events if pattern.search(event["message"])}


def _read_events() -> list[dict[str, Any]]:
    """Return the autoscaler's latest events, from its log on the head node.

    In Ray 2.61, `list_cluster_events` fails once a raylet has logged an event, because it sorts
    integer timestamps together with the autoscaler's strings.
    """
    from ray.util.state import get_log, list_nodes

    (head,) = list_nodes(filters=[("is_head_node", "=", True), ("state", "=", "ALIVE")])
    chunks = get_log(node_id=head.node_id, filename=_EVENT_LOG, tail=_MAX_EVENTS)
    return [json.loads(line) for line in "".join(chunks).splitlines()]
