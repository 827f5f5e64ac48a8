"""All that automation takes from the Pulumi SDK beyond its public interface. Each part has a test."""

from collections.abc import Mapping
from pathlib import Path

from pulumi import automation
from pulumi.automation.errors import create_command_error
from pulumi.runtime import rpc
from semver import VersionInfo


def is_locked(failed: automation.CommandResult) -> bool:
    return isinstance(create_command_error(failed), automation.ConcurrentUpdateError)


def is_stack_missing(failed: automation.CommandResult) -> bool:
    return isinstance(create_command_error(failed), automation.StackNotFoundError)


def is_unknown(leaf: object) -> bool:
    """For a value in an engine event."""
    return leaf == rpc.UNKNOWN


class Command(automation.PulumiCommand):
    """Leaves out the SDK's constructor, which looks for the CLI on this process's PATH and not the run's."""

    def __init__(self, command: str, printed_version: str) -> None:
        self.command = command
        self.version = VersionInfo.parse(printed_version.strip().removeprefix("v"))


class Workspace(automation.LocalWorkspace):
    """Leaves the user's selected stack alone, or their next `pulumi up` would hit another cluster."""

    def __init__(self, folder: Path, command: Command, env: Mapping[str, str] | None = None) -> None:
        super().__init__(work_dir=str(folder), pulumi_command=command, env_vars=env)

    def select_stack(self, stack_name: str) -> None:
        """Every operation names its stack."""

    def create_stack(self, stack_name: str, secrets_provider: str | None = None) -> None:
        provider = [f"--secrets-provider={secrets_provider}"] if secrets_provider else []
        self.pulumi_command.run(
            ["stack", "init", "--no-select", f"--stack={stack_name}", *provider], self.work_dir, {}
        )
