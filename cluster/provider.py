"""Gives the local cluster's autoscaler nodes that are processes on this machine."""

from typing import Any
from unittest import mock
from uuid import uuid4

from ray._private import ray_constants
from ray._private.node import Node
from ray.autoscaler._private.fake_multi_node.node_provider import (
    FAKE_HEAD_NODE_ID,
    FakeMultiNodeProvider,
)

__all__ = ["FAKE_HEAD_NODE_ID", "LocalProvider"]


class LocalProvider(FakeMultiNodeProvider):
    """Ray's test provider, adapted to run real jobs."""

    def _create_node_with_resources_and_labels(
        self, node_config: Any, tags: Any, count: int, resources: Any, labels: Any
    ) -> None:
        # Ray Data asks for memory with each CPU, so a node type must declare some or it is never
        # chosen. Ray's provider cannot pass that on, and the node detects its memory.
        resources = {name: amount for name, amount in resources.items() if name != "memory"}
        create_node: Any = super()._create_node_with_resources_and_labels
        # As on the head, there is no log monitor: each would take 1% of a CPU from the jobs.
        # Each node unpacks a job's --working-dir, so each needs a separate directory.
        with (
            mock.patch.object(Node, "start_log_monitor"),
            mock.patch.object(ray_constants, "DEFAULT_RUNTIME_ENV_DIR_NAME", f"node-{uuid4().hex}"),
        ):
            create_node(node_config, tags, count, resources, labels)
