"""Jobs submitted to cluster/local.py, which runs Ray's real autoscaler."""

import json
import shutil
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import psutil
import pytest

from cluster.local import RAY, stop_cluster
from tests.support import tiny_models
from tests.support.jobs import ROOT, read_rows
from tests.support.servers import LocalCluster, wait_until
from toxspans import Detector

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", autouse=True)
def short_autoscaler_interval():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AUTOSCALER_UPDATE_INTERVAL_S", "1")
        yield


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with LocalCluster(tmp_path_factory.mktemp("cluster"), (0, 2)) as local_cluster:
        yield local_cluster


def submit_job(cluster, *command, options=()):
    process = subprocess.run(
        [*RAY, "job", "submit", "--address", cluster.dashboard, *options, "--", "python", *command],
        cwd=ROOT,
        env=cluster.environment | {"RAY_ADDRESS": cluster.dashboard},
        capture_output=True,
        text=True,
        timeout=200,
    )
    return process.returncode, process.stdout + process.stderr


def test_gpu_nodes_are_added_from_zero_and_give_the_same_rows(model, tmp_path):
    """This test is first, so that the shared cluster does not yet compete for the CPUs."""
    texts = [" ".join([*tiny_models.HARMLESS[i % 7 :], str(i), "idiot"]) for i in range(100)]
    (tmp_path / "in.csv").write_text("\n".join(["text", *texts]))
    command = [
        sys.executable,
        "-m",
        "tests.support.fake_gpu",
        tmp_path / "in.csv",
        tmp_path / "out",
    ]
    with LocalCluster(tmp_path / "cluster", (0, 1), gpu_nodes=1) as cluster:
        subprocess.run([*command, model], env=cluster.environment, check=True, timeout=150)
        assert cluster.list_nodes() == []
        address_file, address = json.loads((tmp_path / "cluster" / "address.json").read_text())
        assert Path(address_file).read_text() == address
        assert stop_cluster(tmp_path / "cluster")
        assert not Path(address_file).exists()
    expected = Detector(model=model, device="cpu").detect(texts)
    assert [row["spans"] for row in read_rows(tmp_path / "out")] == [
        asdict(detection)["spans"] for detection in expected
    ]


def test_sample_job_scales_up_from_zero(cluster, model):
    status, log = submit_job(cluster, "jobs/lime_spans.py", "--model", model)
    assert status == 0, log
    assert "Waiting for the cluster to add a CPU worker" in log
    assert "Only an [idiot] would" in log


def test_job_runs_from_an_uploaded_working_directory(cluster, model, tmp_path):
    command = ["jobs/erasure_spans.py", "--model", model]
    command += ["--input", "toxspans/readers/sample.csv", "--output", tmp_path]
    status, log = submit_job(cluster, *command, options=["--working-dir", "."])
    assert status == 0, log
    assert len(read_rows(tmp_path)) == 10


def test_job_scales_up_and_uses_every_node(cluster, model, tmp_path):
    texts = [" ".join([*tiny_models.HARMLESS, str(i), "idiot"]) for i in range(20_000)]
    (tmp_path / "in.csv").write_text("\n".join(["text", *texts]))
    command = [sys.executable, ROOT / "jobs" / "lime_spans.py", "--model", model]
    command += ["--input", tmp_path / "in.csv", "--output", tmp_path / "out"]
    job = subprocess.Popen(command, env=cluster.environment)
    try:
        wait_until(lambda: len({worker.ppid() for worker in cluster.list_busy_workers()}) == 2)
        assert job.poll() is None
    finally:
        job.kill()
        job.wait()


def test_training_uses_two_nodes_and_rejects_three(cluster, base_model, labelled_file, tmp_path):
    command = ["jobs/train_tagger.py", "--train", labelled_file, "--base-model", base_model]
    command += ["--learning-rate=2e-3", "--output", tmp_path]
    status, log = submit_job(cluster, *command, "--workers=3")
    assert status != 0
    assert "no room for 3 workers" in log
    status, log = submit_job(cluster, *command, "--workers=2", options=["--working-dir", "."])
    assert status == 0, log
    assert Detector(model=tmp_path).detect("you idiot")[0].spans[0].text == "idiot"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--output", "out"], "would be deleted"),
        (["--device", "cuda"], "no GPU worker and cannot add one"),
    ],
)
def test_infeasible_job_is_rejected(cluster, model, flags, message):
    command = ["jobs/erasure_spans.py", "--model", model, *flags]
    status, log = submit_job(cluster, *command, options=["--working-dir", "."])
    assert status != 0
    assert message in log


def test_output_on_the_drivers_disk_is_rejected(cluster, model, tmp_path):
    """A mount namespace gives the driver a private disk at the output path, as on a real head."""
    in_mount_namespace = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    if not shutil.which("unshare") or subprocess.run([*in_mount_namespace, "true"]).returncode:
        pytest.skip("needs permission to create a mount namespace")
    job = [sys.executable, ROOT / "jobs" / "lime_spans.py", "--model", model, "--output", tmp_path]
    process = subprocess.run(
        [*in_mount_namespace, 'mount -t tmpfs none "$0" && exec "$@"', tmp_path, *job],
        env=cluster.environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert "a worker cannot see --output" in process.stderr


def list_connections(process):
    try:
        return process.net_connections()
    except psutil.NoSuchProcess:
        return []


def test_cluster_listens_on_loopback_only(cluster):
    sockets = [
        socket for process in cluster.list_processes() for socket in list_connections(process)
    ]
    addresses = {socket.laddr.ip for socket in sockets if socket.status == psutil.CONN_LISTEN}
    assert addresses
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
