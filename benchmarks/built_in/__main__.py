"""Measures the built-in model and the other methods, and writes the tables in docs/."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.built_in.methods import measure_ensemble, measure_method
from benchmarks.built_in.quality import measure_quality
from benchmarks.built_in.tables import METHODS, METRICS_DIRECTORY, write_tables
from benchmarks.built_in.timing import measure_interfaces, measure_speeds
from benchmarks.common import Metrics, create_parser, write_json
from benchmarks.thesis.workspace import Workspace

_PARTS: dict[str, Callable[[Workspace], Metrics]] = {
    **{name: partial(measure_method, name) for name in METHODS if name != "tagger"},
    "ensemble": measure_ensemble,
    "speeds": measure_speeds,
    "interfaces": measure_interfaces,
}


def main() -> None:
    """Run the parts that the command line selects, save their metrics, and update the tables."""
    choices = ["quality", *_PARTS]
    argument_parser = create_parser(__doc__)
    argument_parser.add_argument(
        "--only",
        nargs="*",
        choices=choices,
        default=[name for name in choices if name != "ensemble"],
        help="parts to run (default: all but ensemble, which needs benchmarks.ensemble's models)",
    )
    argument_parser.add_argument(
        "--work", type=Path, help="directory for models and results; quality needs none"
    )
    argument_parser.add_argument(
        "--model", type=Path, help="model directory for quality (default: the built-in model)"
    )
    argument_parser.add_argument("--name", help="save quality as quality-NAME.json")
    arguments = argument_parser.parse_args()
    if not arguments.work and _PARTS.keys() & arguments.only:
        argument_parser.error("--work is required for every part but quality")
    for name in arguments.only:
        if name == "quality":
            metrics = measure_quality(arguments.data, arguments.model)
            stem = f"quality-{arguments.name}" if arguments.name else name
        else:
            metrics, stem = _PARTS[name](Workspace(arguments.data, arguments.work)), name
        write_json(METRICS_DIRECTORY / f"{stem}.json", metrics)
    write_tables()


if __name__ == "__main__":
    main()
