"""Offline checks of the files that describe clusters. Nothing here calls AWS."""

import json
import re
import subprocess

import botocore.session
import psutil
import pytest
import yaml
from botocore.validate import validate_parameters

from cluster import local
from tests.support.jobs import ROOT
from toxspans.version import VERSION

AWS = yaml.safe_load((ROOT / "ray_cluster.yaml").read_text())
NODES = AWS["available_node_types"]
PINS = dict(re.findall(r"^([\w-]+).*==(.+)$", (ROOT / "requirements.txt").read_text(), re.M))


def test_ray_accepts_config_without_unsafe_defaults():
    from ray.autoscaler._private.util import prepare_config, validate_config

    config = prepare_config(AWS)
    validate_config(config)
    assert config["auth_mode"] == "token"
    assert set(config["available_node_types"]) == {"head", "cpu", "gpu"}
    assert not re.search(r"0\.0\.0\.0|pip install|latest|nightly", json.dumps(config))


@pytest.mark.parametrize("name", NODES)
def test_each_node_is_a_valid_locked_down_ec2_request(name):
    request = NODES[name]["node_config"] | {"MinCount": 1, "MaxCount": 1}
    del request["SubnetIds"]  # The launcher's own key.
    ec2 = botocore.session.get_session().get_service_model("ec2")
    validate_parameters(request, ec2.operation_model("RunInstances").input_shape)
    assert request["InstanceType"] in ec2.shape_for("InstanceType").enum
    assert request["SecurityGroupIds"]
    role = "head" if name == "head" else "worker"
    assert request["IamInstanceProfile"] == {"Name": f"toxspans-{role}"}
    assert ("InstanceMarketOptions" in request) == (role == "worker")
    assert NODES[name].get("min_workers", 0) == 0
    assert bool(NODES[name]["resources"]["CPU"]) == (name == "cpu")


@pytest.mark.parametrize("name", ["every-node", "head"])
def test_policies_name_their_actions_and_resources(name):
    for statement in json.loads((ROOT / "cluster" / f"iam-{name}.json").read_text())["Statement"]:
        assert not any("*" in action for action in statement["Action"])
        if "*" in statement["Resource"]:  # AWS allows no narrower resource for these.
            unscoped = "ec2:Describe|ecr:GetAuthorizationToken"
            assert all(re.match(unscoped, action) for action in statement["Action"])
        if name == "every-node":
            assert all(re.match("s3:|ecr:", action) for action in statement["Action"])
        if "ec2:TerminateInstances" in statement["Action"]:
            (tag,) = statement["Condition"]["StringEquals"].values()
            assert tag == AWS["cluster_name"]


def test_gpus_are_visible_in_containers_on_ec2_but_not_through_the_image():
    assert "--env=NVIDIA_VISIBLE_DEVICES=all" in AWS["docker"]["run_options"]
    assert "NVIDIA_VISIBLE_DEVICES" not in (ROOT / "cluster" / "Dockerfile").read_text()


def test_workers_may_delete_only_under_out():
    statements = json.loads((ROOT / "cluster" / "iam-every-node.json").read_text())["Statement"]
    resources = [entry["Resource"] for entry in statements if "s3:DeleteObject" in entry["Action"]]
    assert resources == [["arn:aws:s3:::BUCKET/out/*"]]


def test_stop_keeps_the_address_of_another_cluster(tmp_path):
    (address_file := tmp_path / "ray_current_cluster").write_text("127.0.0.1:2")
    (tmp_path / "address.json").write_text(json.dumps([str(address_file), "127.0.0.1:1"]))
    with psutil.Popen(["sleep", "60"], stdin=subprocess.DEVNULL) as head:
        (tmp_path / "head.json").write_text(json.dumps([head.pid, head.create_time()]))
        assert local.stop_cluster(tmp_path)
    assert address_file.exists()


def test_ray_job_matches_pinned_versions():
    spec = yaml.safe_load((ROOT / "cluster" / "rayjob.yaml").read_text())["spec"]["rayClusterSpec"]
    groups = [spec["headGroupSpec"], *spec["workerGroupSpecs"]]
    images = {group["template"]["spec"]["containers"][0]["image"] for group in groups}
    assert images == {AWS["docker"]["image"]}
    assert AWS["docker"]["image"].endswith(f":{VERSION}")
    assert spec["rayVersion"] == PINS["ray"]
    assert spec["authOptions"]["mode"] == "token"
    assert spec["headGroupSpec"]["rayStartParams"]["num-cpus"] == "0"
    assert all(group["minReplicas"] == 0 for group in spec["workerGroupSpecs"])


def test_dockerfile_copies_existing_files():
    dockerfile = (ROOT / "cluster" / "Dockerfile").read_text()
    copied = [
        name for line in re.findall("^COPY (.*)", dockerfile, re.M) for name in line.split()[:-1]
    ]
    assert all((ROOT / name).exists() for name in copied)
