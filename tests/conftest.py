import os
import secrets
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from tests.support import forum, tiny_models
from tests.support.jobs import SharedRay
from tests.support.servers import WEED, S3Server
from toxspans.distributed.runtime import LOOPBACK_ONLY

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# Ray reads its variables at import, and collecting a test module may import it.
os.environ.update(LOOPBACK_ONLY, RAY_AUTH_TOKEN=secrets.token_hex(32), HF_HUB_DISABLE_TELEMETRY="1")
os.environ.pop("RAY_ADDRESS", None)
torch.set_num_threads(1)  # Tests share their CPUs with Ray, and oversubscribed threads are slow.


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TOXSPANS_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def shared_ray(private_cache):
    """The handle of the shared Ray. It is not running until a test requests `ray_session`."""
    handle = SharedRay()
    yield handle
    handle.stop()


@pytest.fixture(scope="session")
def ray_session(shared_ray):
    """An embedded Ray with 2 CPUs, which every later job in this process reuses.

    Its workers have the environment and working directory that it started with, and the settings
    of the `s3` fixture. A test that needs other variables on workers calls `run_job`.
    """
    shared_ray.start()


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """The directory of a tiny BERT classifier that has learned which of its words are insults."""
    return str(tiny_models.train_classifier(tmp_path_factory.mktemp("model")))


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    if not WEED:
        pytest.skip("needs SeaweedFS: put its `weed` on the path")
    with S3Server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def s3(s3_server, shared_ray, monkeypatch):
    """The S3 server, with its endpoint and credentials in the environment, on workers too."""
    for name, value in s3_server.environment.items():
        monkeypatch.setenv(name, value)
    shared_ray.propagate_environment(s3_server.environment)
    return s3_server


@pytest.fixture(scope="session")
def shared():
    """The directory of the data sets that are kept outside the repository."""
    directory = Path(__file__).parents[2] / "shared"
    if not directory.is_dir():
        pytest.skip("needs the data sets in ../shared, which are not part of the repository")
    return directory


@pytest.fixture(scope="session")
def base_model(tmp_path_factory):
    """An untrained tiny BERT with no dropout, so that training is deterministic."""
    directory = tmp_path_factory.mktemp("base")
    tiny_models.save_classifier(directory, hidden_dropout_prob=0, attention_probs_dropout_prob=0)
    return str(directory)


@pytest.fixture(scope="session")
def labelled_file(tmp_path_factory):
    """A file of 400 comments with labels and spans."""
    return tiny_models.write_labelled_file(tmp_path_factory.mktemp("labelled") / "train.jsonl", 400)


@pytest.fixture(scope="session")
def forum_results(model, ray_session, tmp_path_factory):
    """The output directory of a detection job on a forum's export."""
    return forum.run_forum_job(model, tmp_path_factory.mktemp("day"))
