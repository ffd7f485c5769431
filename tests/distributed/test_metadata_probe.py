"""Checks, without starting Ray, the assumptions behind the patch of its API server."""

import ast
from pathlib import Path

import pytest
import ray
from ray._private.node import Node

from toxspans.distributed.metadata_probe import disable_api_server

RAY_DIRECTORY = Path(ray.__file__).parent


@pytest.fixture(scope="module")
def ray_sources():
    return {
        file.relative_to(RAY_DIRECTORY).as_posix(): file.read_bytes()
        for file in RAY_DIRECTORY.rglob("*.py")
    }


def find_files(sources, text):
    return {name for name, source in sources.items() if text.encode() in source}


def find_callers(sources, function_name):
    """Return the file and the name of each function that calls `function_name`."""
    return {
        (name, function.name)
        for name in find_files(sources, function_name)
        for function in ast.walk(ast.parse(sources[name]))
        if isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef)
        for node in ast.walk(function)
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(function_name)
    }


def test_patch_replaces_the_method_and_restores_it():
    original_method = Node.start_api_server
    with disable_api_server():
        assert Node.start_api_server is not original_method
    assert Node.start_api_server is original_method


def test_patch_fails_if_the_method_is_missing(monkeypatch):
    monkeypatch.delattr(Node, "start_api_server")
    with pytest.raises(AttributeError), disable_api_server():
        pass


def test_api_server_starts_only_through_the_patched_method(ray_sources):
    assert find_callers(ray_sources, "start_api_server") == {
        ("_private/node.py", "start_head_processes"),
        ("_private/node.py", "start_api_server"),
    }


def test_probe_runs_only_in_the_api_server(ray_sources):
    usage_library = "_common/usage/usage_lib.py"
    usage_module = "dashboard/modules/usage_stats/usage_stats_head.py"
    assert find_files(ray_sources, "/latest/meta-data/") - {"_private/test_utils.py"} == {
        usage_library
    }
    assert find_callers(ray_sources, "get_cloud_from_metadata_requests") == {
        (usage_library, "get_cluster_config_to_report"),
        # This one runs only in a cluster that was launched on Azure.
        ("autoscaler/_private/_azure/node_provider.py", "__init__"),
    }
    assert find_callers(ray_sources, "get_cluster_config_to_report") == {(usage_module, "run")}
    # The API server is the process that loads the subclasses of DashboardHeadModule.
    assert b"UsageStatsHead(dashboard_utils.DashboardHeadModule)" in ray_sources[usage_module]
    assert not find_callers(ray_sources, "UsageStatsHead")
