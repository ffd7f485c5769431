import pytest
import ray.data

from toxspans import Detector
from toxspans.distributed.dataset import detect


@pytest.mark.usefixtures("ray_session")
def test_detect_appends_result_columns_to_a_ray_dataset(model):
    comments = ray.data.from_items([{"body": "you idiot", "votes": 3}], override_num_blocks=1)
    (row,) = detect(comments, Detector(model=model), "body").take_all()
    assert (row["votes"], row["spans"][0]["text"]) == (3, "idiot")
