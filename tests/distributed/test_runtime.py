import os

import pytest
import ray

from toxspans import ToxspansError
from toxspans.distributed import runtime


def test_nested_connection_reuses_the_running_ray(ray_session):
    node_id = ray.get_runtime_context().get_node_id()
    with runtime.connect_ray(1):
        assert ray.get_runtime_context().get_node_id() == node_id
    assert ray.is_initialized()


def test_ray_imported_for_all_interfaces_is_rejected(monkeypatch):
    monkeypatch.setattr(runtime, "_is_connected", False)
    monkeypatch.setattr(ray, "init", lambda **_: pytest.fail("Ray was started"))
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "1")
    with pytest.raises(ToxspansError, match="every interface"), runtime.connect_ray(1):
        pass
    assert os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] == "1"
