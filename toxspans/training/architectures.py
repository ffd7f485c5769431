"""The default options of each task and architecture."""

from typing import Any

_BERT = "google-bert/bert-base-uncased"
_MINILM = "sentence-transformers/all-MiniLM-L6-v2"
_TOKEN_HEAD = {"head_layers": 2, "head_size": 32, "toxic_weight": 1.0, "other_weight": 1.0}
_CONTEXT_LSTM = {"hidden_size": 64, "lstm_layers": 1, "context": 6, "dropout": 0.3, **_TOKEN_HEAD}
_CLASSIFIER_LSTM = {"hidden_size": 128, "lstm_layers": 1, "dropout": 0.1, "pooling": "last"}
_STACK_LSTM = {"hidden_size": 32, "lstm_layers": 1, "dropout": 0.2, **_TOKEN_HEAD}


def _make_defaults(
    base_model: str | None, epochs: int, learning_rate: float, batch_tokens: int, **network: Any
) -> dict[str, Any]:
    schedule = {"epochs": epochs, "learning_rate": learning_rate, "batch_tokens": batch_tokens}
    return {"base_model": base_model, **schedule, **network}


ARCHITECTURE_DEFAULTS = {
    "classifier": {
        "bert": _make_defaults(_BERT, 1, 5e-5, 2048),
        "bilstm": _make_defaults(_MINILM, 3, 1e-3, 4096, vectors=None, **_CLASSIFIER_LSTM),
    },
    "tagger": {
        "bert": _make_defaults(_BERT, 2, 5e-5, 1024),
        "span": _make_defaults(_BERT, 2, 5e-5, 1024, dropout=0.1, **_TOKEN_HEAD),
        "siamese": _make_defaults(_MINILM, 4, 2e-3, 1024, vectors=None, **_CONTEXT_LSTM),
        "bert-lstm": _make_defaults(_BERT, 4, 2e-3, 1024, **_CONTEXT_LSTM),
    },
    "joint": {"bert": _make_defaults(_MINILM, 2, 1e-4, 1024)},
    "generator": {"gpt": _make_defaults("openai-community/gpt2", 3, 2e-4, 1024)},
    "stack": {"ensemble": _make_defaults(None, 4, 2e-3, 1024, **_STACK_LSTM)},
}
"""By task, then by architecture. A task's first architecture is its default.

A network option that is not listed does not apply to that architecture.
"""
