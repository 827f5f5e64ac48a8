"""The two short-lived processes that the engine starts for every run, whose start and end users wait for."""

import atexit
import gc
import sys

IS_PROGRAM = any(word.endswith("pulumi-language-python-exec") for word in sys.orig_argv)
IS_THE_ENGINES = IS_PROGRAM or "pulumi.dynamic" in sys.orig_argv


def collect_rarely() -> None:
    """Such a process keeps nearly all that it allocates, so looking for garbage only costs time."""
    if IS_THE_ENGINES:
        gc.set_threshold(500_000)
        # Otherwise the interpreter walks every object several times more as it exits.
        atexit.register(gc.freeze)
