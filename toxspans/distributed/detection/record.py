"""What a detection job records in plan.json while it runs, and in manifest.json at the end."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Self

from toxspans.methods import parse_method_settings
from toxspans.methods.base import MethodSettings
from toxspans.models.source import is_on_hub
from toxspans.results.manifest import Manifest
from toxspans.results.shards import CommentSource
from toxspans.results.store import Results
from toxspans.results.workspace import Workspace
from toxspans.settings import flatten_settings
from toxspans.storage.documents import DamagedFileError, validate_json
from toxspans.storage.resume import OVERWRITE_REMEDY, check_overwrite, describe_change
from toxspans.version import VERSION

_RECORD_SCHEMA = {
    "toxspans_version": str,
    "input": str,
    "request": {"options": dict, "files": dict[str, str]},
    "counts": dict[str, int],
    "shards?": dict[str, int],
}
"""In addition to the keys that `Manifest.parse` validates."""


@dataclass(frozen=True)
class JobRequest:
    """What identifies a job. It omits the input's path, which differs in each submitted copy.

    Attributes:
        options: The options as the user gave them, in JSON form.
        files: The fingerprint of each input file, by its relative name.
    """

    options: Mapping[str, Any]
    files: Mapping[str, str]

    @classmethod
    def describe(cls, comments: CommentSource, settings: MethodSettings) -> Self:
        """Return the request to score `comments` with the unresolved `settings`."""
        options: dict[str, Any] = {"skip_seen": None} | comments.identity
        files = options.pop("input")
        return cls(options | flatten_settings(settings), files)

    def flatten(self) -> dict[str, Any]:
        """Return the form that `describe_change` compares."""
        return {"input": self.files, **self.options}


@dataclass(frozen=True, kw_only=True)
class JobRecord:
    """A job's plan or manifest. The fields are the stored keys: see docs/results.md."""

    toxspans_version: str = VERSION
    input: str
    settings: Mapping[str, Any]
    """The resolved settings, in JSON form: another version's may not parse."""
    answers_any_threshold: bool
    request: JobRequest
    shards: Mapping[str, int] | None = None
    """Each shard's row count, by name. A finished job has none."""
    counts: Mapping[str, int] = field(default_factory=dict)
    skipped_files: Mapping[str, str] = field(default_factory=dict)
    """The reason why each of these input files was not read, by its relative name."""
    seconds: Mapping[str, float] | None = None

    @classmethod
    def parse(cls, document: Mapping[str, Any]) -> Self:
        """Parse the JSON `document` of plan.json or manifest.json, or raise ValueError."""
        validate_json(document, _RECORD_SCHEMA)
        Manifest.parse({**document, "counts": {"comments": 0}})  # A plan has no such count yet.
        if document["toxspans_version"] == VERSION:
            parse_method_settings(document["settings"])
        values = {key.name: document[key.name] for key in fields(cls) if key.name in document}
        values["request"] = JobRequest(values["request"]["options"], values["request"]["files"])
        return cls(**values)

    def serialize(self) -> dict[str, Any]:
        """Return the JSON document."""
        return {key: value for key, value in asdict(self).items() if value is not None}

    @property
    def is_finished(self) -> bool:
        """Whether this is a manifest rather than a plan."""
        return self.shards is None


def find_resumable_record(
    results: Results, request: JobRequest, pinned_settings: MethodSettings, overwrite: bool
) -> JobRecord | None:
    """Return the record of the same job in `results`, or None if the job must start afresh.

    Args:
        results: The output directory, which the caller has locked.
        request: The job to run.
        pinned_settings: Its settings, with the model's current revision and saved thresholds.
        overwrite: Whether the results of a different job may be replaced.

    Raises:
        ToxspansError: `results` belong to a different job or have a damaged record, and
            `overwrite` is false.
    """
    try:
        record = _read_record(results)
    except DamagedFileError as error:
        if results.spans.list_files() and not overwrite:
            raise DamagedFileError(error.file, error.reason, OVERWRITE_REMEDY) from None
        return None
    if record is None:
        if results.spans.list_files():
            check_overwrite(results.directory, "an unknown job", overwrite)
        return None
    change = describe_change(request.flatten(), record.request.flatten(), record.settings)
    if change := change or _describe_state_change(record, pinned_settings):
        check_overwrite(results.directory, change, overwrite)
        return None
    return record


def _read_record(results: Results) -> JobRecord | None:
    """Return the manifest, or else the plan, or else None. Raises `DamagedFileError`."""
    workspace = Workspace(results.directory)
    document: dict[str, Any] | None
    if has_manifest := results.manifest_file.exists():
        file, document = results.manifest_file, results.read_manifest()
    else:
        file, document = workspace.plan_file, workspace.read_plan()
    if document is None:
        return None
    try:
        record = JobRecord.parse(document)
    except ValueError as error:
        raise DamagedFileError(file, str(error)) from None
    # A plan with no shards fails their verification, so they are staged again.
    return replace(record, shards=None if has_manifest else record.shards or {})


def _describe_state_change(record: JobRecord, pinned_settings: MethodSettings) -> str | None:
    """Describe what has changed outside the request: the model or toxspans."""
    scorer = pinned_settings.scorer
    # The hub keeps old revisions, so a newer revision there does not prevent a resume.
    if scorer.revision != record.settings.get("revision") and not is_on_hub(scorer.model):
        return "another revision of the model's files"
    thresholds = flatten_settings(pinned_settings.thresholds)
    if any(value not in (None, record.settings[name]) for name, value in thresholds.items()):
        return "other thresholds than those now saved with the model"
    if not record.is_finished and record.toxspans_version != VERSION:
        return "another version of toxspans"
    return None
