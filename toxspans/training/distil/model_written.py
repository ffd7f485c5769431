"""The project's model-written and model-labelled comments.

They cover what public data lacks: threats, slang, several insults in one comment, insults in other
languages, and harmless text that resembles each of those.
"""

import hashlib
import json
from importlib.resources import files

from toxspans.training.distil.example import DistillationExample, SoftLabel

TYPES = ("identity_attack", "insult", "other", "profanity", "threat")
"""The built-in model's outputs after `toxic`."""
_POSITIVE_SCORE = 0.95
_FILE = files("toxspans.datasets") / "model_written.jsonl"


def compute_fingerprint() -> str:
    """Return a hash of the examples, for a job's resume check."""
    return hashlib.sha256(_FILE.read_bytes()).hexdigest()


def read_model_written(split: str) -> list[DistillationExample]:
    """Return the examples of `split`, "train" or "dev". Harmless ones have no word labels."""

    examples = []
    for row in map(json.loads, _FILE.read_bytes().splitlines()):
        if row["split"] == split:
            spans = tuple(
                SoftLabel(span["start"], span["end"], 1, span["type"]) for span in row["spans"]
            )
            types = {span.type for span in spans}
            scores = {name: _POSITIVE_SCORE * (name in types) for name in TYPES}
            toxicity = _POSITIVE_SCORE * row["toxic"]
            examples.append(
                DistillationExample(row["text"], toxicity, spans or None, scores=scores)
            )
    return examples
