"""Verifies the checkpoints of an unfinished training job before it resumes."""

import tempfile
import zipfile
from pathlib import Path

from toxspans.progress import log_warning
from toxspans.storage.documents import DamagedFileError, read_json
from toxspans.storage.location import Location
from toxspans.storage.resume import TRAINING_STATE_DIRECTORY

RUN_NAME = "checkpoints"
"""The subdirectory of the training state that Ray Train writes."""
_SNAPSHOT_FILE = "checkpoint_manager_snapshot.json"
_SNAPSHOT_SCHEMA = {
    "checkpoint_results": list[dict],  # type: ignore[type-arg]
    "checkpoint_report_indices": list[int],
    "latest_checkpoint_result?": dict | None,
    "current_report_index": int,
    **dict.fromkeys(
        (
            "pending_training_results",
            "pending_validation_specs",
            "validated_checkpoint_dir_names",
            "timed_out_validation_checkpoint_dir_names",
            "failed_validation_checkpoint_dir_names",
        ),
        list,
    ),
}
"""What Ray Train's `_CheckpointManagerState` requires."""
_STATE_FILE = "state.pt"


def delete_damaged_checkpoints(model_directory: Location) -> None:
    """Delete the checkpoints in `model_directory` if one is damaged, so that training restarts."""
    directory = model_directory / TRAINING_STATE_DIRECTORY
    try:
        if (directory / _STATE_FILE).is_file():
            _verify_state(directory / _STATE_FILE)
        if (directory / RUN_NAME / _SNAPSHOT_FILE).is_file():
            _verify_snapshot(directory / RUN_NAME)
    except DamagedFileError as error:
        log_warning(f"{error.file} is damaged ({error.reason}): training restarts at step 0")
        (directory / RUN_NAME).delete()
        (directory / _STATE_FILE).delete()


def _verify_snapshot(run_directory: Location) -> None:
    file = run_directory / _SNAPSHOT_FILE
    snapshot = read_json(file, _SNAPSHOT_SCHEMA)
    results, latest = snapshot["checkpoint_results"], snapshot.get("latest_checkpoint_result")
    if len(results) != len(snapshot["checkpoint_report_indices"]) or latest not in [*results, None]:
        raise DamagedFileError(file, "its lists of checkpoints differ")
    for result in results:
        _verify_state(run_directory / str(result.get("checkpoint_dir_name")) / _STATE_FILE)


def _verify_state(file: Location) -> None:
    """`torch.save` writes a ZIP archive with checksums, which `torch.load` does not verify."""
    if not file.is_file():
        raise DamagedFileError(file, "it is missing")
    with tempfile.TemporaryDirectory() as temporary_directory:
        path = Path(file.path)
        if not file.is_local:
            file.copy_to(path := Path(temporary_directory) / _STATE_FILE)
        with path.open("rb") as stream:
            try:
                is_intact = zipfile.ZipFile(stream).testzip() is None
            except Exception:  # The exception type depends on the damaged field.
                is_intact = False
    if not is_intact:
        raise DamagedFileError(file, "it is truncated, or its checksum does not match")
