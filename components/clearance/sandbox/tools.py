"""The sandbox's programs, installed from conda-forge into the user's cache."""

import asyncio
import json
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from tempfile import mkdtemp

import platformdirs

from clearance.core.errors import ClearanceError
from clearance.core.findings import error
from clearance.core.unknown import digest

_PACKAGES = {
    "etcd": ">=3.4.16",
    "kubernetes-client": "1.34.*",
    "kubernetes-server": "1.34.*",
    "pulumi-core": ">=3.125",
    "pulumi-sdk-python": ">=3.125",
}
_NO_BUILD = 3
_USE_A_CLUSTER = (
    "Use an existing cluster instead: point KUBECONFIG at it, and run `clearance check` or `pulumi preview`."
)


def cache_dir() -> Path:
    return Path(os.environ.get("CLEARANCE_CACHE_DIR") or platformdirs.user_cache_path("clearance")).absolute()


def ensure_tools(packages: Mapping[str, str] = _PACKAGES) -> Path:
    """The folder with the programs, downloaded if this is the first time. `packages` gives version ranges."""
    prefix = cache_dir() / f"tools-{digest(repr(packages))[:8]}"
    if not prefix.is_dir():
        _install_atomically(prefix, packages)
    return prefix / "bin"


def _install_atomically(prefix: Path, packages: Mapping[str, str]) -> None:
    if os.name != "posix":
        raise _unsupported()
    prefix.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    print(f"Downloading from conda-forge, once: {', '.join(packages)}.", file=sys.stderr)
    staging = Path(mkdtemp(prefix="download-", dir=prefix.parent))
    try:
        # In a process of its own, since Ctrl-C cannot interrupt the installer's native threads.
        status = subprocess.run(
            [sys.executable, "-m", __name__, staging, json.dumps(packages)], stdout=sys.stderr, check=False
        ).returncode
        # The progress bar leaves the cursor on its last line.
        print(file=sys.stderr)
        if status == _NO_BUILD:
            raise _unsupported()
        if status:
            remedy = "Check that this machine can reach conda-forge, and run the command again."
            raise ClearanceError(error("sandbox.download", "sandbox", "The download failed.", remedy))
        if not prefix.is_dir():
            (staging / "prefix").rename(prefix)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _unsupported() -> ClearanceError:
    message = (
        f"conda-forge has no etcd, kube-apiserver or Pulumi for {platform.system()} on {platform.machine()}."
    )
    return ClearanceError(error("sandbox.platform", "sandbox", message, _USE_A_CLUSTER))


async def _download(staging: Path, packages: Mapping[str, str]) -> int:
    import rattler
    from rattler.exceptions import SolverError

    specs = [f"{name} {versions}" for name, versions in packages.items()]
    try:
        records = await rattler.solve(
            ["conda-forge"],
            specs,
            gateway=rattler.Gateway(cache_dir=staging / "repodata", show_progress=True),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        # These are Go programs and scripts. What they pull in, a second Python above all, is not needed.
        wanted = [record for record in records if record.name.normalized in packages]
        await rattler.install(wanted, staging / "prefix", cache_dir=staging / "packages", show_progress=True)
    except SolverError:
        return _NO_BUILD
    except Exception as failure:
        print(failure, file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    # The installer's threads can crash a normal interpreter shutdown.
    os._exit(asyncio.run(_download(Path(sys.argv[1]), json.loads(sys.argv[2]))))
