"""The decision to stop waiting, against mocked events. test_cluster.py uses real ones."""

import pytest
import ray

from toxspans import ToxspansError
from toxspans.distributed import autoscaler

POLL_COUNT = 10
GPU_REJECTION = "No available node types can fulfill resource requests {'GPU': 1.0}*1."


def wait_with_events(monkeypatch, list_messages):
    """Wait for a GPU task that is ready after `POLL_COUNT` polls."""
    polls = []

    def wait(references, timeout):
        polls.append(timeout)
        return references if len(polls) > POLL_COUNT else [], []

    def read_events():
        messages = list_messages(len(polls))
        return [{"event_id": str(i), "message": text} for i, text in enumerate(messages)]

    monkeypatch.setattr(ray, "wait", wait)
    monkeypatch.setattr(autoscaler, "_read_events", read_events)
    autoscaler.wait_for_resources(
        "task", "a GPU", request_pattern="resource requests .*'GPU'", infeasible_message="no GPU"
    )


def raise_connection_error(_):
    raise ConnectionError


def test_repeated_rejections_fail_the_wait(monkeypatch):
    with pytest.raises(ToxspansError, match="no GPU"):
        wait_with_events(monkeypatch, lambda poll: [GPU_REJECTION] * poll)


@pytest.mark.parametrize(
    "list_messages",
    [
        pytest.param(lambda _: [GPU_REJECTION] * 5, id="previous job"),
        pytest.param(lambda poll: [GPU_REJECTION] * min(poll, 1), id="transient"),
        pytest.param(lambda poll: [GPU_REJECTION.replace("GPU", "TPU")] * poll, id="unrelated"),
        pytest.param(raise_connection_error, id="no dashboard"),
    ],
)
def test_other_events_do_not_fail_the_wait(monkeypatch, list_messages):
    wait_with_events(monkeypatch, list_messages)


def test_wait_times_out(monkeypatch):
    monkeypatch.setattr(autoscaler, "WORKER_TIMEOUT_MINUTES", 0)
    with pytest.raises(ToxspansError, match="waited 0 minutes for a GPU"):
        wait_with_events(monkeypatch, raise_connection_error)
