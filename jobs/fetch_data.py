"""Downloads CivilAnn and CivilCom, and samples CivilCom."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from toxspans.cli import main

if __name__ == "__main__":
    sys.exit(main(["fetch-data", *sys.argv[1:]]))
