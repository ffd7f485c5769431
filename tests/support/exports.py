"""Runs `toxspans export` and `toxspans evaluate`, and reads what they produce."""

import csv
import json

from tests.support.jobs import read_rows, run_command

TOXIC_IDS = {"emoji", "quoted", "formula", "markup", "escape", "whole", "spam0", "spam1", "spam2"}
"""The comments of `forum.TEXTS` that have spans."""


def run_export(directory, file, *flags):
    """Export the results in `directory`, and return `file`."""
    run_command("export", directory, f"--output={file}", *flags)
    return file


def run_evaluate(predictions, gold, *flags, status=0):
    """Return the metrics, or the error message if the expected exit `status` is not 0."""
    flags = [f"--predictions={predictions}", f"--gold={gold}", "--json", *flags]
    process = run_command("evaluate", *flags, status=status)
    return process.stderr if status else json.loads(process.stdout)


def read_jsonl(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def read_csv(file):
    with file.open(newline="", encoding="utf-8-sig") as stream:
        return list(csv.DictReader(stream))


def make_gold_records(directory):
    """Return gold file records whose offsets equal the predictions in `directory`."""
    return [
        {
            "text": row["text"],
            "spans": [i for span in row["spans"] for i in range(span["start"], span["end"])],
        }
        for row in read_rows(directory)
    ]
