"""The registry of methods. Each takes comments and returns scored words."""

from collections.abc import Mapping
from typing import Any

from toxspans.errors import ToxspansError
from toxspans.methods.attribution.erasure import Erasure
from toxspans.methods.attribution.lime import Lime
from toxspans.methods.base import Method, MethodSettings
from toxspans.methods.baselines.lexicon import Lexicon
from toxspans.methods.baselines.spacy_tagger import SpacyTagger
from toxspans.methods.baselines.svm import Svm
from toxspans.methods.ensemble import Ensemble
from toxspans.methods.tagger import Tagger
from toxspans.models.settings import SourceSettings
from toxspans.models.source import read_model_metadata
from toxspans.settings import format_flag, list_options, parse_settings

METHODS: dict[str, type[Method[Any]]] = {
    "lime": Lime,
    "erasure": Erasure,
    "tagger": Tagger,
    "span": Tagger,
    "siamese": Tagger,
    "bert-lstm": Tagger,
    "ensemble": Ensemble,
    "lexicon": Lexicon,
    "svm": Svm,
    "spacy": SpacyTagger,
}


def parse_method_settings(options: Mapping[str, Any]) -> MethodSettings:
    """Parse flags, keywords or a manifest's settings into the settings of their method.

    Without a `method` in `options`, the model's config determines it. No model is loaded.

    Raises:
        ToxspansError: An option is invalid, or the method has no such option.
    """
    method = options.get("method") or _infer_method(parse_settings(SourceSettings, options))
    if not isinstance(method, str) or method not in METHODS:
        raise ToxspansError(f"--method must be one of {', '.join(METHODS)}, not {method!r}")
    settings_type = METHODS[method].SETTINGS_TYPE
    names = {name for name, value in options.items() if value is not None}
    if unknown_names := names - list_options(settings_type).keys():
        raise ToxspansError(f"{method} has no option {format_flag(min(unknown_names))}")
    return parse_settings(settings_type, {**options, "method": method})


def _infer_method(source: SourceSettings) -> str:
    method = read_model_metadata(source.model, source.revision, weights=False).method or "lime"
    if method not in METHODS:
        raise ToxspansError(f"{source.model} needs the method {method!r}: upgrade toxspans")
    return method
