"""The detection job with a method that fails on certain texts.

    python -m tests.support.fault_injector INPUT OUTPUT

The text "fatal" kills its worker, and "disk" raises an OSError if INJECT_DISK_FULL is set. Each
scored text is appended to the file that SCORED_TEXTS_LOG names.
"""

import os
import signal
import sys
from pathlib import Path

from tests.support.trivial import KeywordMethod
from toxspans import Detector
from toxspans.distributed.detection import job, worker
from toxspans.methods import parse_method_settings
from toxspans.readers.comments import InputSettings


class FaultInjector(KeywordMethod):
    def score(self, texts):
        worker.CHECKPOINT_SECONDS = 0
        for detection in super().score(texts):
            with Path(os.environ["SCORED_TEXTS_LOG"]).open("a") as log:
                print(detection.text, file=log)
            if detection.text == "fatal":
                os.kill(os.getpid(), signal.SIGKILL)
            if detection.text == "disk" and os.environ.get("INJECT_DISK_FULL"):
                raise OSError(28, "No space left on device")
            yield detection


class FaultyDetector(Detector):
    @classmethod
    def _load_method(cls, settings, thread_count):
        return FaultInjector(settings, thread_count)


if __name__ == "__main__":
    from tests.support import fault_injector

    job.run_detection(
        InputSettings(input=sys.argv[1]),
        job.JobSettings(output=sys.argv[2]),
        parse_method_settings({"method": "lime"}),  # LIME's shards are small.
        fault_injector.FaultyDetector,
    )
