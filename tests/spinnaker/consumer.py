"""Spring's real binder, with clouddriver's real account classes from their published jars, in one JVM."""

import json
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

import pytest
from filelock import FileLock

from clearance.core.unknown import digest
from clearance.sandbox.tools import cache_dir
from clearance.spinnaker.read.springfile import FILE

_HARNESS = Path(__file__).parent / "binder"


@dataclass
class Consumer:
    process: subprocess.Popen
    folder: Path

    def bind(self, text, **other_files):
        """The accounts by provider, or the `failure` that would stop clouddriver."""
        return self._ask("bind", self._config(text, other_files))

    def images(self, text):
        return self._ask("images", self._config(text, {}))

    def reference(self, text):
        """None for text that kork takes literally."""
        return self._ask("reference", text)

    def _config(self, text, other_files):
        folder = mkdtemp(dir=self.folder)
        for name, content in {FILE: text, **other_files}.items():
            Path(folder, name).write_text(content, encoding="utf-8")
        return folder

    def _ask(self, *question):
        print(json.dumps(question), file=self.process.stdin, flush=True)
        # Spring's log shares the stream.
        answer = next((line[1:] for line in self.process.stdout if line.startswith("=")), None)
        assert answer, (self.folder / "log").read_text()[-3000:]
        return json.loads(answer)


@contextmanager
def start(folder):
    if not (shutil.which("javac") and shutil.which("mvn")):
        pytest.skip("a JDK (17 or later) and Maven are not installed")
    command = ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", _classpath()]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen([*command, _HARNESS / "Binding.java"], stderr=log, **pipes) as process,
    ):
        try:
            yield Consumer(process, folder)
        finally:
            process.kill()


def _classpath():
    """The jars take 200 MB and a few minutes, once."""
    pom, repository = _HARNESS / "pom.xml", cache_dir() / "maven"
    listing = repository / f"classpath-{digest(pom.read_text())[:8]}"
    repository.mkdir(parents=True, exist_ok=True)
    with FileLock(repository / "lock"):
        if not listing.exists():
            options = [f"-Dmaven.repo.local={repository}", f"-Dmdep.outputFile={listing}"]
            subprocess.run(["mvn", "-B", "-q", "-f", pom, *options, "dependency:build-classpath"], check=True)
    return listing.read_text()
