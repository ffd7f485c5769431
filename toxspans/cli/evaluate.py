"""`toxspans evaluate`: scores predictions against gold spans or comment-level labels."""

import argparse
import json
from dataclasses import asdict
from typing import Any

from toxspans.cli.flags import add_flags
from toxspans.datasets.labelled import has_spans
from toxspans.decoding.thresholds import ThresholdSettings
from toxspans.evaluation.comments import ClassificationMetrics, evaluate_comments
from toxspans.evaluation.metrics import SpanMetrics
from toxspans.evaluation.stored import EvaluationSettings, evaluate_spans
from toxspans.reports.tables import format_markdown_table
from toxspans.reports.terminal import escape_control_characters
from toxspans.results.store import Results
from toxspans.settings import parse_settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's flags to `parser`."""
    add_flags(parser, [EvaluationSettings, ThresholdSettings])
    parser.add_argument("--label-column", help="the gold file's column of comment-level labels")
    parser.add_argument("--json", action="store_true", help="print the metrics as JSON")


def run_command(options: dict[str, Any]) -> None:
    """Print the metrics that the parsed command-line `options` request."""
    settings = parse_settings(EvaluationSettings, options)
    overrides = parse_settings(ThresholdSettings, options)
    predictions, gold_file = settings.get_locations()
    text_column, label_column = settings.text_column, options["label_column"]
    metrics: SpanMetrics | ClassificationMetrics
    if settings.spans_column or (not label_column and has_spans(gold_file, text_column)):
        metrics = evaluate_spans(settings, overrides)
    else:
        results = Results(predictions)
        metrics = evaluate_comments(results, overrides, gold_file, text_column, label_column)
    if options["json"]:
        print(json.dumps(asdict(metrics)))
    elif isinstance(metrics, ClassificationMetrics):
        _print_classification_metrics(metrics)
    else:
        _print_span_metrics(metrics)


def _print_classification_metrics(metrics: ClassificationMetrics) -> None:
    print(
        f"{metrics.comments:,} comments, {metrics.toxic:,} labelled toxic, "
        f"{metrics.unscored:,} with errors\n"
    )
    rows = [_format_row("it has a span, or toxicity from 0.5", metrics.flagged)]
    rows += [_format_row(f"priority from {row['threshold']}", row) for row in metrics.by_threshold]
    print(format_markdown_table(rows))
    print(f"Toxic and not flagged: {metrics.missed:,}{'. The lowest:' if metrics.missed else ''}")
    for miss in metrics.misses:
        line = f"{miss['priority'] or 0:.2f}  {miss['id']}  {(miss['text'] or '')[:200]}"
        print(escape_control_characters(line))


def _format_row(condition: str, metrics: dict[str, Any]) -> dict[str, Any]:
    row = {"flagged if": condition, "comments": metrics["flagged"]}
    for name in ("precision", "recall"):
        interval = metrics[f"{name}_interval"]
        row[f"{name} (95% interval)"] = (
            "{:.3f} ({:.3f} to {:.3f})".format(metrics[name], *interval) if interval else "none"
        )
    return row


def _print_span_metrics(metrics: SpanMetrics) -> None:
    format_interval = "(95% interval {:.3f} to {:.3f})".format
    unavailable = "none: it needs gold spans and stored scores (for LIME, --all-thresholds)"
    print(f"comments         {metrics.comments}")
    print(f"official F1      {metrics.f1:.5f}  {format_interval(*metrics.f1_interval)}")
    print(f"micro precision  {metrics.micro_precision:.5f}")
    print(f"micro recall     {metrics.micro_recall:.5f}")
    print(f"micro F1         {metrics.micro_f1:.5f}  {format_interval(*metrics.micro_f1_interval)}")
    print(f"PR-AUC           {unavailable if metrics.pr_auc is None else f'{metrics.pr_auc:.5f}'}")
