"""The options of `train-built-in`."""

from dataclasses import dataclass

from toxspans.settings import Settings, setting

SMALL_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
LARGE_ENCODER = "FacebookAI/roberta-large"


@dataclass(frozen=True, kw_only=True)
class BuiltInSettings(Settings):
    """The data, the teacher and the student of the built-in model's recipe."""

    data: str | None = setting(None, "the directory that fetch-data --built-in wrote")
    teacher_labels: str | None = setting(
        None, "teacher-labels.parquet of an earlier run; then no teacher is trained"
    )
    teacher_model: str | None = setting(
        None, f"the teacher's encoder (default: {LARGE_ENCODER} on a GPU, else --base-model)"
    )
    teacher_epochs: int = setting(2, "the teacher's passes over the data", low=1)
    teacher_learning_rate: float | None = setting(
        None, "its peak learning rate (default: by the encoder's size)", low=0, high=1
    )
    base_model: str = setting(
        SMALL_ENCODER, "the student's encoder, or a joint model to continue without a teacher"
    )
    epochs: int = setting(4, "the student's passes over the data", low=1)
    learning_rate: float | None = setting(
        None, "its peak learning rate (default: 3e-4 on a GPU, else 1e-4)", low=0, high=1
    )
    batch_tokens: int | None = setting(
        None, "tokens in a step (default: by the model and the device)", low=1
    )
    clean_share: float = setting(
        0.0125, "the false positive rate on clean dev comments to calibrate for", low=0, high=1
    )
    train_size: int | None = setting(
        None, "use at most this many comments of each data set, for a trial run", low=1
    )
    seed: int = setting(0, "random seed", low=0, high=2**32 - 1)
