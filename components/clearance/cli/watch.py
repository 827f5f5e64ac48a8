"""`clearance watch`: the watcher, with a log on standard output."""

import signal

import click

from clearance.automation import Result, Stack, Watcher
from clearance.cli.fleet_report import details
from clearance.core import clock
from clearance.core.report import printable


def watch_stack(name: str, *, interval: float, debounce: float) -> None:
    stack = Stack.from_project(name)
    stack.verify()
    watcher = Watcher(stack, interval=interval, debounce=debounce, on_notice=_log, on_result=_log_result)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: watcher.stop())
    watcher.run()
    _log("Stopped.")


def _log(line: str) -> None:
    click.echo(f"{clock.timestamp(clock.now())} {printable(line)}")


def _log_result(result: Result) -> None:
    if result.locked:
        _log("Someone else holds the stack's lock. If no update is running, `pulumi cancel` frees it.")
        return
    _log(f"{'Succeeded' if result.succeeded else 'Failed'}: {result.change_summary()}.")
    if text := details(result):
        click.echo(text)
