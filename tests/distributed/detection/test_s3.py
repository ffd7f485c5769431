"""The detection job with its input, model and output in a bucket."""

import json
from pathlib import Path

import pytest

from tests.support.jobs import run_command, run_job
from toxspans.readers.inputs import find_input_files
from toxspans.results.store import Results
from toxspans.storage.location import Location


def test_job_reads_and_writes_a_bucket(s3, model, ray_session):
    bucket = Location.parse(f"s3://{s3.BUCKET}")
    for file in Path(model).iterdir():
        (bucket / "models" / file.name).write(file.read_bytes())
    (bucket / "in/a b.csv").write(b'spans,text\n"[4,5,6,7,8]",you idiot\n[],nice day\n')
    command = ["detect", "--method=erasure", f"--model={bucket}/models"]
    command += [f"--input={bucket}/in/", f"--output={bucket}/out/"]
    run_command(*command)
    names = (bucket / "out").list_files(hidden=True)
    assert names == ["manifest.json", "report.html", "spans/part-0000000.parquet"]
    assert Results(bucket / "out").read_manifest()["settings"]["model"] == f"{bucket}/models"
    evaluation = run_command(
        "evaluate", f"--predictions={bucket}/out", f"--gold={bucket}/in/a b.csv", "--json"
    )
    assert json.loads(evaluation.stdout)["f1"] == 1
    run_command("export", f"{bucket}/out", "--format=masked", f"--output={bucket}/masked")
    assert (bucket / "masked").read() == b"you *****\nnice day\n"
    assert list(find_input_files(f"{bucket}/i*/*.csv", bucket / "out")) == ["in/a b.csv"]

    assert run_command(*command).stderr == ""
    (bucket / "in/a b.csv").write(b'spans,text\n"[4,5,6,7,8]",you moron\n[],nice day\n')
    assert "another input" in run_command(*command, status=2).stderr


@pytest.mark.parametrize(
    ("bucket", "secret", "message"),
    [("absent", None, "there is no bucket s3://absent"), ("comments", "wrong", "your credentials")],
)
def test_bucket_and_credentials_are_validated_first(
    s3, model, monkeypatch, bucket, secret, message
):
    if secret:
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", secret)
    # In a new process, because a process caches its connection to each bucket.
    process = run_job("lime_spans.py", f"--output=s3://{bucket}/new", "--model", model, status=2)
    (line,) = process.stderr.splitlines()
    assert message in line
