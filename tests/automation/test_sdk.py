"""Each thing that automation takes from the Pulumi SDK beyond its public interface."""

import asyncio
import inspect

import pulumi
import pytest
from pulumi import automation
from pulumi.runtime import rpc

from clearance.automation import sdk
from clearance.automation.engine import Engine


@pytest.mark.parametrize(
    ("stderr", "locked", "missing"),
    [
        ("error: the stack is currently locked by 1 lock(s).", True, False),
        ("error: [409] Conflict: Another update is currently in progress.", True, False),
        ("error: no stack named 'prod' found", False, True),
        ("error: something else", False, False),
    ],
)
def test_failures_are_told_apart(stderr, locked, missing):
    result = automation.CommandResult("", stderr, 255)
    assert (sdk.is_locked(result), sdk.is_stack_missing(result)) == (locked, missing)


def test_the_engines_mark_for_an_unknown_value_is_recognised():
    sent = asyncio.run(rpc.serialize_property(pulumi.UNKNOWN, [], "key"))
    assert (sdk.is_unknown(sent), sdk.is_unknown("text")) == (True, False)


def test_our_command_takes_what_the_sdk_passes_to_its_own():
    theirs, ours = (inspect.signature(kind.run).parameters for kind in (automation.PulumiCommand, Engine))
    assert list(theirs) == list(ours)


def test_a_workspace_runs_our_command_and_selects_no_stack(tmp_path):
    class Noting(sdk.Command):
        def run(self, args, *_):
            commands.append(args)
            return automation.CommandResult("[]", "", 0)

    commands = []
    workspace = sdk.Workspace(tmp_path, Noting("pulumi", "v3.125.0\n"))
    automation.Stack.select("prod", workspace)
    assert (commands, workspace.pulumi_version) == ([], "3.125.0")
    assert (workspace.list_stacks(), commands[0][:2]) == ([], ["stack", "ls"])
