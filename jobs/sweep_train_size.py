"""Trains a model for each training set size, or with --vary each value of other options."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from toxspans.cli import main

if __name__ == "__main__":
    sys.exit(main(["sweep-training", *sys.argv[1:]]))
