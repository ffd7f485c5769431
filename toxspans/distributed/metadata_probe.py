"""The one patch of Ray's private API: it keeps the embedded Ray from probing cloud metadata.

Ray's API server asks the cloud metadata addresses which provider it runs on, even with the
dashboard and usage reports disabled, and no setting stops that. A batch job does not need the
server. tests/distributed/test_metadata_probe.py fails if a Ray release invalidates this patch.
"""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def disable_api_server() -> Iterator[None]:
    """Make a `ray.init` inside the block start no API server.

    Raises:
        AttributeError: Ray no longer has the patched method, so it must not be started.
    """
    from ray._private.node import Node

    original_method = Node.start_api_server
    Node.start_api_server = lambda *_, **__: None  # type: ignore[method-assign]
    try:
        yield
    finally:
        Node.start_api_server = original_method  # type: ignore[method-assign]
