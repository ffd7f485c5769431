"""The settings of a model. They are in a separate module, so `--help` imports no model library."""

from dataclasses import dataclass

from toxspans.settings import Settings, setting

BUILT_IN = "built-in"
"""The name of the model in the package."""


@dataclass(frozen=True, kw_only=True)
class SourceSettings(Settings):
    """Identifies a model."""

    model: str = setting(BUILT_IN, "a Hugging Face name, or a directory, local or s3://")
    revision: str | None = setting(None, "the model's commit, branch or tag (default: the latest)")


@dataclass(frozen=True, kw_only=True)
class ModelSettings(SourceSettings):
    """Identifies a neural model, the output to explain, and how to run it."""

    label: str | None = setting(None, "the output to explain (default: the toxic label)")
    activation: str | None = setting(
        None,
        "the function from logits to probabilities (default: from the model's config)",
        choices=("sigmoid", "softmax"),
    )
    device: str | None = setting(
        None, "the device that runs the model (default: cuda if available)", choices=("cpu", "cuda")
    )
    precision: str | None = setting(
        None,
        "the numeric precision (default: the fastest accurate one for the hardware)",
        choices=("int8", "bfloat16", "float16", "float32"),
    )
