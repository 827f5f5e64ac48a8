"""`clearance watch`: the watcher, with a log on standard output, and metrics if asked."""

import signal
from contextlib import ExitStack

from clearance.automation import Stack, Watcher
from clearance.automation.monitor import Monitor
from clearance.cli.endpoints import serving
from clearance.cli.watch_log import Log


def watch_stack(
    name: str,
    *,
    interval: float,
    debounce: float,
    observe: bool,
    listen: tuple[str, int] | None,
    stuck_after: float,
    log_format: str,
) -> None:
    stack, log = Stack.from_project(name), Log(name, as_json=log_format == "json")
    watcher = Watcher(
        stack,
        interval=interval,
        debounce=debounce,
        observe=observe,
        on_notice=log.notice,
        on_blind=log.warning,
        on_result=lambda result: log.run(result, monitor.record(result), observe=observe),
    )
    monitor: Monitor = Monitor(name, watcher)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # `nohup` means that a hang-up is to be ignored.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda *_: watcher.stop())
    with ExitStack() as cleanup:
        if listen:
            endpoints = serving(*listen, monitor, lambda: watcher.busy_seconds < stuck_after)
            log.notice(f"Serving /metrics and /healthz on {cleanup.enter_context(endpoints)}")
        stack.verify()
        watcher.run()
    log.notice("Stopped.")
