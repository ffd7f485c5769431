"""Converts a model once per machine, and caches the artifact."""

from pathlib import Path

from toxspans.models.cache import get_cached_directory
from toxspans.models.engines.artifact import ARTIFACT_VERSION, ArtifactInfo
from toxspans.models.source import ModelSource, verify_hub_weights


def prepare_artifact(source: ModelSource, precision: str | None) -> tuple[Path, ArtifactInfo]:
    """Return the directory and the properties of the artifact of `source`, building it if absent.

    `precision` is the lowest precision to try for the graph ("int8" or "float32"), or None for no
    graph. The artifact does not depend on which extras are installed: a conversion that needs a
    missing extra raises `ToxspansError` and caches nothing.
    """

    def build_artifact(directory: Path) -> None:
        from toxspans.models.engines.convert import convert_model  # A cache hit needs no onnx.

        verify_hub_weights(source)
        convert_model(source, precision, directory).write(directory)

    name = f"{source.revision}-{precision or 'torch'}-{ARTIFACT_VERSION}"
    directory = get_cached_directory(name, build_artifact)
    return directory, ArtifactInfo.read(directory)
