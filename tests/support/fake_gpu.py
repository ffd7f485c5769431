"""The job with --device cuda, for nodes that declare a GPU but have none: INPUT OUTPUT MODEL."""

import sys

import ray

from toxspans import Detector
from toxspans.distributed.detection import job
from toxspans.methods import parse_method_settings
from toxspans.readers.comments import InputSettings
from toxspans.settings import replace_options


class FakeGpuDetector(Detector):
    @classmethod
    def _load_method(cls, settings, thread_count):
        assert ray.get_gpu_ids(), "this worker has no GPU assigned"
        return super()._load_method(replace_options(settings, {"device": "cpu"}), thread_count)

    @property
    def resolved_settings(self):
        return replace_options(super().resolved_settings, {"device": "cuda"})


if __name__ == "__main__":
    from tests.support import fake_gpu

    input_path, output, model = sys.argv[1:]
    settings = parse_method_settings({"model": model, "device": "cuda"})
    job.run_detection(
        InputSettings(input=input_path),
        job.JobSettings(output=output),
        settings,
        fake_gpu.FakeGpuDetector,
    )
