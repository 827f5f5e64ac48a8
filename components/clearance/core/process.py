"""Sets a process up as it imports Clearance, since the engine's processes have no `main` of ours."""

import atexit
import gc
import os
import sys

SEALED = "CLEARANCE_SEALED"
"""The sandbox sets this variable, so that every process that it starts stays on loopback."""

IS_PROGRAM = any(word.endswith("pulumi-language-python-exec") for word in sys.orig_argv)
IS_THE_ENGINES = IS_PROGRAM or "pulumi.dynamic" in sys.orig_argv


def set_up() -> None:
    if os.environ.get(SEALED):
        from clearance.core.seal import seal

        seal()
    if IS_THE_ENGINES:
        # These short-lived processes keep nearly all that they allocate, so collecting only costs time.
        gc.set_threshold(2_000_000)
        # Otherwise the interpreter walks every object several times more as it exits.
        atexit.register(gc.freeze)
        # To find its plugins, pydantic reads the metadata of every installed package.
        os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "true")
