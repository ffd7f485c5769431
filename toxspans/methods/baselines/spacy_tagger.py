"""The baseline of SemEval-2021 Task 5's organisers: spaCy's entity recognizer, with one label."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from toxspans.extras import require_extra
from toxspans.methods.base import MethodSettings
from toxspans.methods.baselines.baseline import Baseline
from toxspans.models.word_tokenizer import find_token_ranges
from toxspans.spans import Word

ENTITY_LABEL = "TOXIC"
_BEAM_WIDTH = 8
# The architecture is explicit, so that saved weights still load if spaCy's defaults change.
_MODEL_CONFIG = {
    "@architectures": "spacy.TransitionBasedParser.v2",
    "state_type": "ner",
    "extra_state_tokens": False,
    "hidden_width": 64,
    "maxout_pieces": 2,
    "use_upper": True,
    "tok2vec": {
        "@architectures": "spacy.HashEmbedCNN.v2",
        "pretrained_vectors": None,
        "width": 96,
        "depth": 4,
        "embed_size": 10_000,
        "window_size": 1,
        "maxout_pieces": 3,
        "subword_features": True,
    },
}


def build_pipeline() -> Any:
    """Return a spaCy pipeline with an untrained entity recognizer."""
    import spacy

    nlp: Any = spacy.blank("en")
    nlp.add_pipe("ner", config={"model": _MODEL_CONFIG})
    return nlp


def build_document(nlp: Any, text: str) -> tuple[Any, list[tuple[int, int]]]:
    """Return a spaCy document of `text` without whitespace, and the range of each token."""
    from spacy.tokens import Doc

    ranges = find_token_ranges(text)
    return Doc(nlp.vocab, [text[start:end] for start, end in ranges]), ranges


class SpacyTagger(Baseline):
    """Scores a token by the total probability of the beam search parses that mark it."""

    @classmethod
    def check_dependencies(cls, settings: MethodSettings) -> None:
        require_extra("torch", "--method spacy")

    def _load_model(self, config: Mapping[str, Any], weights: Mapping[str, np.ndarray]) -> None:
        self._nlp = build_pipeline()
        self._recognizer = self._nlp.get_pipe("ner").from_bytes(weights["ner"].tobytes())

    def _score_words(self, text: str) -> list[Word]:
        with self._nlp.memory_zone():  # Otherwise the vocabulary grows with every new word.
            document, ranges = build_document(self._nlp, text)
            scores = np.zeros(len(ranges))
            if ranges:
                beams = self._recognizer.beam_parse([document], beam_width=_BEAM_WIDTH)
                for (start, end, _), probability in self._recognizer.scored_ents(beams)[0].items():
                    scores[start:end] += probability
        pairs = zip(ranges, scores.clip(max=1).tolist(), strict=True)
        return [Word(start, end, score) for (start, end), score in pairs]
