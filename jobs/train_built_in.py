"""Rebuilds the built-in model from public data."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from toxspans.cli import main

if __name__ == "__main__":
    sys.exit(main(["train-built-in", *sys.argv[1:]]))
