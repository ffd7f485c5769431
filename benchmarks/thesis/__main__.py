"""Reproduces the thesis. Run it again to resume, or delete --work to start over."""

from pathlib import Path

from benchmarks.common import create_parser, write_json
from benchmarks.thesis.experiments import EXPERIMENTS, METRICS_DIRECTORY
from benchmarks.thesis.tables import write_tables
from benchmarks.thesis.workspace import Workspace


def main() -> None:
    """Run the experiments that the command line selects, and update docs/thesis.md."""
    argument_parser = create_parser(__doc__)
    argument_parser.add_argument(
        "--work", type=Path, required=True, help="directory for models and results"
    )
    argument_parser.add_argument(
        "--only", nargs="*", choices=EXPERIMENTS, default=EXPERIMENTS, help="experiments to run"
    )
    arguments = argument_parser.parse_args()
    METRICS_DIRECTORY.mkdir(exist_ok=True)
    for name in arguments.only:
        if name == "vihos" and not (arguments.data / "vihos").is_dir():
            print(f"Skipping ViHOS: --data {arguments.data} has no vihos/")
            continue
        metrics = EXPERIMENTS[name](Workspace(arguments.data, arguments.work))
        write_json(METRICS_DIRECTORY / f"{name}.json", metrics, indent=None)
    write_tables()


if __name__ == "__main__":
    main()
