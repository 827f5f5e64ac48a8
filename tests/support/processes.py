"""Where a process listens, and what is left of its children."""

from contextlib import suppress

import psutil

from clearance.sandbox.admin import wait_for


def listening_port(process):
    """For a server that was given port 0, since a port that was merely free can be taken meanwhile."""

    def ports():
        return [c.laddr.port for c in psutil.Process(process.pid).net_connections() if c.status == "LISTEN"]

    wait_for(ports, f"{process.args[0]} to listen", seconds=300)
    return ports()[0]


def living(processes):
    """An orphan stays a zombie where nothing reaps it, as in some containers."""
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            found += [process] * (process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    return found
