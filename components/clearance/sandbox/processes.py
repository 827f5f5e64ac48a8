"""Background processes that outlive the command that started them."""

import json
import os
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil


class Processes:
    """A process is recognised by its arguments, so no stale process id can ever hit a stranger."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def define(self, name: str, command: Sequence[str]) -> None:
        self._folder.mkdir(exist_ok=True)
        (self._folder / f"{name}.json").write_text(json.dumps(command))

    def start(self, name: str) -> None:
        self.log(name).touch(0o600)
        with self.log(name).open("ab") as log:
            # A clean environment, since etcd takes ETCD_* variables and Go takes proxies from it.
            subprocess.Popen(
                self._command(name),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self._folder,
                env={"ETCD_UNSUPPORTED_ARCH": "arm64"} if os.uname().machine != "x86_64" else {},
                start_new_session=True,
                umask=0o077,
            )

    def log(self, name: str) -> Path:
        return self._folder / f"{name}.log"

    def is_running(self, name: str) -> bool:
        return bool(self._find(name))

    def stop(self, name: str) -> None:
        """At once: the data is throwaway, and the API server would wait a minute for its watchers."""
        processes = self._find(name)
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        psutil.wait_procs(processes, timeout=3)

    def _command(self, name: str) -> list[str]:
        command: list[str] = json.loads((self._folder / f"{name}.json").read_text())
        return command

    def _find(self, name: str) -> list[psutil.Process]:
        if not (self._folder / f"{name}.json").is_file():
            return []
        command = self._command(name)
        return [process for process in psutil.process_iter(["cmdline"]) if process.info["cmdline"] == command]
