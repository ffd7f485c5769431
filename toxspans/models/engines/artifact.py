"""The format of an artifact: a cache directory with a model's tokenizer and ONNX graph."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

ARTIFACT_VERSION = 3
"""Increment it when a code change would produce a different artifact from the same model."""
GRAPH_FILE = "graph.onnx"
MAX_TOKENS = 512
"""The cost of attention is quadratic, so models with a longer context get windows of this size."""
_INFO_FILE = "info.json"


@dataclass(frozen=True)
class ArtifactInfo:
    """The properties of a model that its conversion determined."""

    max_tokens: int
    graph_precision: str | None
    """The precision of `GRAPH_FILE`, or None if there is no graph and torch must run the model."""

    @classmethod
    def read(cls, directory: Path) -> Self:
        """Read the properties of the artifact in `directory`."""
        return cls(**json.loads((directory / _INFO_FILE).read_bytes()))

    def write(self, directory: Path) -> None:
        """Write the properties into the artifact in `directory`."""
        (directory / _INFO_FILE).write_text(json.dumps(asdict(self)))
