from toxspans import Detector
from toxspans.distributed.detection import worker
from toxspans.methods import parse_method_settings


def test_detector_is_reused_for_its_requested_and_resolved_settings(model, monkeypatch):
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "false")  # So that it is restored afterwards.

    def load_detector(**options):
        return worker.load_detector(Detector, parse_method_settings(options))

    detector = load_detector(model=model)
    assert load_detector(model=model) is detector
    assert load_detector(**detector.settings) is detector
    assert load_detector(**detector.settings | {"seed": 1}).settings["seed"] == 1
