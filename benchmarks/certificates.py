"""`clearance check` on 1,000 Ingresses with 1,000 certificates, beside `kubectl get` of the same objects."""

import statistics
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from clearance.core.report import render_table
from clearance.core.types import Json
from clearance.sandbox import world
from clearance.sandbox.sandbox import Sandbox, throwaway
from tests.certificates import factory

INGRESSES = 1000
NAMESPACES = 50
RUNS = 5
# Making an RSA key takes far longer than checking one, and the check remembers no key.
RSA_KEYS = 20

# A child's peak memory starts at its parent's, so a small process has to stand between.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""
_RSS_PER_MB = 1e6 if sys.platform == "darwin" else 1e6 / 1024


@dataclass(frozen=True)
class Sample:
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: str


def edge(issuer: factory.Issued) -> Iterator[Json]:
    """As a public CA issues them: RSA 2048 leaves, each with the intermediate."""
    keys = [factory.rsa_key() for _ in range(RSA_KEYS)]
    for index in range(NAMESPACES):
        yield world.manifest("v1", "Namespace", "", f"team-{index}")
    for index in range(INGRESSES):
        namespace, name, host = f"team-{index % NAMESPACES}", f"web-{index}", f"web-{index}.example.com"
        leaf = factory.issue(issuer, [host], key=keys[index % RSA_KEYS], days=(-10, 40 + index % 50))
        yield factory.tls_secret(namespace, name, leaf, issuer.pem)
        yield factory.ingress(namespace, name, factory.entry(name, host), rules=[host])


def measure(command: Sequence[str], environment: Mapping[str, str]) -> Sample:
    done = subprocess.run(
        [sys.executable, "-c", _MEASURE, *command],
        env=environment,
        capture_output=True,
        text=True,
        check=True,
    )
    output, _, figures = done.stdout.rstrip().rpartition("\n")
    seconds, cpu_seconds, peak = map(float, figures.split())
    return Sample(seconds, cpu_seconds, peak / _RSS_PER_MB, output)


def compare(box: Sandbox, folder: Path) -> None:
    root = factory.authority("Root", key=factory.rsa_key(4096))
    (folder / "root.pem").write_text(root.pem)
    box.admin().apply(*edge(factory.authority("Intermediate", root, key=factory.rsa_key())))
    commands = {
        "kubectl get": ["kubectl", "get", "ingresses,secrets", "--all-namespaces", "--output=json"],
        "clearance check": [sys.executable, "-m", "clearance", "check", "--trust", str(folder / "root.pem")],
    }
    # In turns, so that a busy moment slows both.
    rounds = [
        {name: measure(command, box.environment()) for name, command in commands.items()} for _ in range(RUNS)
    ]
    summary = rounds[0]["clearance check"].output.rpartition("\n")[2]
    assert summary.startswith(f"0 errors, 0 warnings, 0 skipped, {3 * INGRESSES + 1} ok"), summary

    seconds = {name: statistics.median(samples[name].seconds for samples in rounds) for name in commands}
    cpu = {name: statistics.median(samples[name].cpu_seconds for samples in rounds) for name in commands}
    rows = [
        (
            name,
            f"{seconds[name]:.2f}",
            f"{seconds[name] / seconds['kubectl get']:.2f}x",
            f"{cpu[name]:.2f}",
            f"{cpu[name] / cpu['kubectl get']:.2f}x",
            f"{max(samples[name].megabytes for samples in rounds):.0f}",
        )
        for name in commands
    ]
    print(f"{INGRESSES:,} Ingresses and certificates in {NAMESPACES} namespaces; median of {RUNS} runs")
    print(render_table(("command", "seconds", "ratio", "CPU seconds", "ratio", "peak MB"), rows))


if __name__ == "__main__":
    with throwaway(crds=False, demo_objects=False) as sandbox:
        compare(sandbox, sandbox.folder)
