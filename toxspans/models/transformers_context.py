"""The environment in which transformers loads and saves models: no output and no hub kernels."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# The logging state is global, so overlapping blocks in two threads would restore it wrongly.
_LOGGING_LOCK = threading.RLock()


@contextmanager
def silence_transformers() -> Iterator[None]:
    """Hide the progress bars, load reports and warnings of transformers inside the block.

    This also sets `USE_HUB_KERNELS=NO`, unless the variable is set, because some architectures
    download and run kernels from the hub even with `use_kernels=False`. The variable stays set,
    since they can do so in any forward pass.
    """
    os.environ.setdefault("USE_HUB_KERNELS", "NO")
    from transformers.utils import logging

    with _LOGGING_LOCK:
        previous_verbosity = logging.get_verbosity()
        # Unlike disable_progress_bar, a hook leaves the state of huggingface_hub's bars unchanged.
        previous_hook = logging.set_tqdm_hook(
            lambda factory, args, kwargs: factory(*args, **kwargs | {"disable": True})
        )
        logging.set_verbosity_error()
        try:
            yield
        finally:
            logging.set_verbosity(previous_verbosity)
            logging.set_tqdm_hook(previous_hook)
