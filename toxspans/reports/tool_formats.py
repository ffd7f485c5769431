"""The text and JSON exports. Each `write_*` function is an `export.Writer`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import orjson

from toxspans.datasets.annotations import Utf16Offsets
from toxspans.datasets.semeval import format_prediction_line
from toxspans.reports.perspective import build_response
from toxspans.reports.terminal import escape_control_characters
from toxspans.results.store import Results, Row, deserialize_detection
from toxspans.spans import split_at_ranges
from toxspans.text.languages import ANY_LANGUAGE, parse_languages


def format_json_line(value: Any) -> str:
    """Return `value` as one line of JSON that is safe to print to a terminal. NaN becomes null."""
    line = orjson.dumps(value, default=str).decode()
    return escape_control_characters(line, lambda character: f"\\u{ord(character):04x}")


def write_jsonl(rows: Iterable[Row], file: Path, _: Results) -> None:
    """Write `rows` to `file` as JSON Lines, with `labels` as an object."""
    records = (row | {"labels": dict(row["labels"])} if "labels" in row else row for row in rows)
    _write_lines(file, map(format_json_line, records))


def write_masked(rows: Iterable[Row], file: Path, _: Results) -> None:
    """Write each text of `rows` as a line of `file`, with its spans replaced by asterisks."""

    def format_line(row: Row) -> str:
        ranges = ((span["start"], span["end"]) for span in row["spans"])
        segments = split_at_ranges(row["text"] or "", ranges)
        prefix = "".join(f"[unjudged: {warning}] " for warning in _list_warnings(row))
        masked = "".join("*" * len(text) if is_span else text for text, is_span in segments)
        return escape_control_characters(prefix + masked)

    _write_lines(file, map(format_line, rows))


def write_semeval(rows: Iterable[Row], file: Path, _: Results) -> None:
    """Write `rows` to `file` in the submission format of SemEval-2021 Task 5."""

    def format_line(index: int, row: Row) -> str:
        offsets = [i for span in row["spans"] for i in range(span["start"], span["end"])]
        return format_prediction_line(index, offsets)

    _write_lines(file, (format_line(index, row) for index, row in enumerate(rows)))


def write_label_studio(rows: Iterable[Row], file: Path, results: Results) -> None:
    """Write `rows` of `results` to `file` as Label Studio tasks with predictions."""
    version, label = f"toxspans {results.manifest.method}", results.manifest.label

    def make_task(row: Row) -> dict[str, Any]:
        regions = [
            {"id": f"span-{span['start']}", "from_name": "label", "to_name": "text"}
            | {"type": "labels", "score": span["score"]}
            | {"value": {key: span[key] for key in ("start", "end", "text")} | {"labels": [label]}}
            for span in row["spans"]
        ]
        prediction = {"model_version": version, "score": row["priority"] or 0, "result": regions}
        return {"data": _make_task_data(row), "predictions": [prediction]}

    with file.open("w", encoding="utf-8", newline="\n") as stream:
        stream.write("[")
        for index, row in enumerate(rows):
            stream.write((",\n" if index else "\n") + format_json_line(make_task(row)))
        stream.write("\n]\n")


def write_doccano(rows: Iterable[Row], file: Path, results: Results) -> None:
    """Write `rows` of `results` to `file` as doccano examples, with UTF-16 offsets."""
    label = results.manifest.label

    def make_example(row: Row) -> dict[str, Any]:
        to_utf16 = Utf16Offsets(row["text"] or "").to_code_units
        spans = [[to_utf16(span["start"]), to_utf16(span["end"]), label] for span in row["spans"]]
        return _make_task_data(row) | {"label": spans}

    _write_lines(file, (format_json_line(make_example(row)) for row in rows))


def write_perspective(rows: Iterable[Row], file: Path, results: Results) -> None:
    """Write `rows` of `results` to `file` as Perspective API responses, with UTF-16 offsets."""
    settings = results.read_manifest()["settings"]
    languages = parse_languages(settings.get("languages") or ANY_LANGUAGE)

    def make_response(row: Row) -> dict[str, Any]:
        if row["error"]:
            return {"clientToken": row["id"], "error": {"message": row["error"]}}
        toxicity = row["toxicity"]
        if toxicity is None and not row["spans"]:
            toxicity = row["priority"]  # The top word score, without the cost of reading `words`.
        detection = deserialize_detection(row | {"toxicity": toxicity, "words": None})
        response = build_response(detection, languages)
        return response | {"clientToken": row["id"], "flags": row["flags"]}

    _write_lines(file, (format_json_line(make_response(row)) for row in rows))


def _write_lines(file: Path, lines: Iterable[str]) -> None:
    with file.open("w", encoding="utf-8", newline="\n") as stream:
        stream.writelines(line + "\n" for line in lines)


def _list_warnings(row: Row) -> list[str]:
    """Return the error or flags of `row`, without which an unscored comment looks non-toxic."""
    return [row["error"]] if row["error"] else list(row["flags"])


def _make_task_data(row: Row) -> dict[str, Any]:
    """Return the fields common to Label Studio and doccano. Both reserve the name `id`."""
    flags = ", ".join(_list_warnings(row))
    data = {"text": row["text"] or "", "comment_id": row["id"], "flags": flags}
    return data | {"input": row["input"]} if "input" in row else data
