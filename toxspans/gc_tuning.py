"""Importing this module makes full garbage collections rare, and skips them at exit.

Repeatedly scanning the million objects of PyTorch and Ray for cycles takes a third of their import
and shutdown time. The setting is process-wide, so only processes that toxspans owns import this
module: the command line, and the workers of the embedded Ray.
"""

import atexit
import gc
import sys

_YOUNG_COLLECTIONS_PER_FULL = 500

gc.set_threshold(*gc.get_threshold()[:2], _YOUNG_COLLECTIONS_PER_FULL)


@atexit.register
def _skip_final_collection() -> None:
    # Triton, which PyTorch imports for training, would report its frozen objects as leaks.
    if "triton" not in sys.modules:
        gc.freeze()
