"""The embedded Ray uses only loopback, even with an empty environment.

The job runs in a network namespace that has only loopback, so that a regression reaches no host,
and strace shows every address that any of its processes tried.
"""

import ipaddress
import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.support.jobs import ROOT

IN_NETWORK_NAMESPACE = [
    "unshare",
    "--map-root-user",
    "--net",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "-",
]


@pytest.mark.slow
@pytest.mark.parametrize("script", ["lime_spans.py", "train_classifier.py"])
def test_job_binds_and_contacts_loopback_only(script, model, labelled_file, tmp_path):
    if not all(map(shutil.which, ("strace", "unshare", "ip"))):
        pytest.skip("needs strace, unshare and ip")
    if subprocess.run([*IN_NETWORK_NAMESPACE, "true"]).returncode:
        pytest.skip("needs permission to create a network namespace")
    home, trace = tmp_path / "home", tmp_path / "trace"
    home.mkdir()
    strace = ["strace", "-f", "--seccomp-bpf", "-e", "bind,connect,sendto,sendmsg,sendmmsg", "-s0"]
    flags, expected_output = ["--model", model], "[idiot]"
    if script == "train_classifier.py":
        flags, expected_output = (
            ["--base-model", model, "--train", labelled_file, "--workers=2"],
            "dev comments",
        )
        flags += ["--min-steps=0", "--output", tmp_path / "out"]
    job = [sys.executable, ROOT / "jobs" / script, *flags]
    output = subprocess.check_output(
        [*IN_NETWORK_NAMESPACE, *strace, "-o", trace, *job],
        env={"HOME": str(home), "PATH": os.environ["PATH"]},
        text=True,
        timeout=300,
    )
    assert expected_output in output

    calls = re.findall(
        r'(\w+)\(.*?port=htons\((\d+)\).*?(?:inet_addr\(|AF_INET6, )"([^"]+)"', trace.read_text()
    )
    assert {"bind", "connect"} <= {call for call, _, _ in calls}

    def is_local(port, address):  # A name server on loopback would forward a lookup.
        return port != "53" and ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback

    assert {call for call in calls if not is_local(*call[1:])} == set()
    assert {path.name for path in home.iterdir()} <= {".cache"}
