import pytest

from toxspans import Detector, ToxspansError
from toxspans.methods import METHODS, parse_method_settings


@pytest.mark.parametrize(
    ("options", "extra"),
    [
        ({"method": "lime", "estimator": "stock"}, "training"),
        ({"method": "spacy"}, "torch"),
        ({"method": "ensemble"}, "torch"),
    ],
)
def test_missing_extra_is_reported_before_the_model_is_loaded(options, extra, monkeypatch):
    monkeypatch.setattr("toxspans.extras.has_extra", lambda _: False)
    with pytest.raises(ToxspansError, match=f"needs the {extra} extra"):
        Detector(**options)
    with pytest.raises(ToxspansError, match=f"needs the {extra} extra"):
        METHODS[options["method"]].pin_model(parse_method_settings(options))
