"""What is left of a process's children."""

from contextlib import suppress

import psutil


def living(processes):
    """An orphan stays a zombie where nothing reaps it, as in some containers."""
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            found += [process] * (process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    return found
