import functools
import http.server
import shutil
import threading

import pandas as pd
import pytest

from tests.support.jobs import run_command
from toxspans.datasets import downloads
from toxspans.distributed.training import fetch
from toxspans.storage.location import Location


@pytest.fixture
def file_server(tmp_path):
    """The URL of an HTTP server on loopback, and the directory that it serves."""
    directory = tmp_path / "served"
    directory.mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=directory)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", directory
        server.shutdown()


def test_both_civilcom_layouts_give_the_same_samples(ray_session, file_server, tmp_path):
    url, served_directory = file_server
    hub_output, kaggle_output = tmp_path / "hub", tmp_path / "kaggle"
    texts = [f'comment "{index}",\nin two lines' for index in range(1000)]
    civilcom = pd.DataFrame({"text": texts, "toxicity": ([0.75] + [0.0] * 9) * 100})
    command = ["fetch-data", f"--civilann={url}"]
    command += ["--train-size=700", "--dev-size=100", "--test-size=100"]
    process = run_command(*command, f"--civilcom={url}", f"--output={hub_output}", status=2)
    assert "cannot get tsd_train.csv" in process.stderr
    civilann = pd.DataFrame({"spans": "[0]", "text": civilcom["text"][:100].str.upper()})
    for name in downloads.CIVILANN_FILES:
        civilann.to_csv(served_directory / name, index=False)
    for index, name in enumerate(downloads.CIVILCOM_FILES):
        shard = civilcom[index::4].assign(insult=0.0).astype({"toxicity": "float32"})
        shard.to_parquet(served_directory / name)
    kaggle = civilcom.rename(columns={"text": "comment_text", "toxicity": "target"})
    pd.concat([kaggle, kaggle[:200]]).to_csv(tmp_path / "train.csv", index_label="id")

    run_command(*command, f"--civilcom={url}", f"--output={hub_output}")
    shutil.copytree(hub_output / "civilann", kaggle_output / "civilann")
    run_command(*command, f"--civilcom={tmp_path}/train.csv", f"--output={kaggle_output}")
    sampled_texts = []
    for split in ("train", "dev", "test"):
        sample = pd.read_parquet(hub_output / "civilcom" / f"{split}.parquet")
        assert sample.equals(pd.read_parquet(kaggle_output / "civilcom" / f"{split}.parquet"))
        assert (sample["target"] >= 0.5).mean() == pytest.approx(0.1)
        sampled_texts += list(sample["comment_text"])
    assert sorted(sampled_texts) == sorted(texts[100:])


def test_kaggle_columns_are_read(shared):
    file = Location.parse(shared / "data" / "civilcom" / "kaggle_layout.csv")
    rows = list(fetch._read_rows(file, seed=0))
    assert len(rows) == 250
    assert min(row["target"] for row in rows) >= 0.5
