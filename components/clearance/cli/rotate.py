"""`clearance rotate`: marks or ends a deployer's tokens, and lets an `up` do the rest."""

from contextlib import chdir
from pathlib import Path

import click

from clearance.automation.stack import Stack
from clearance.cli import fleet
from clearance.cluster.upkeep import reconnect
from clearance.core.config import suggest
from clearance.core.errors import ClearanceError
from clearance.core.findings import error
from clearance.core.planlines import Mark
from clearance.core.refs import Ref
from clearance.core.report import printable
from clearance.core.state import export_resources, revealed
from clearance.core.types import Json
from clearance.deployers.act import tokens
from clearance.kube.kinds import SERVICE_ACCOUNT
from clearance.planning.issued import subject_of_deployer
from clearance.planning.ledger import decode_records, refs_in
from clearance.stack.file import Project


def run(name: str, stack_name: str, *, revoke: bool) -> int:
    folder, name = Project.around(Path.cwd()).folder, name.removeprefix(subject_of_deployer(""))
    (stack := Stack.from_project(stack_name, folder)).verify()
    account, ledger = _find(name, stack_name, folder)
    # A relative path in the state starts at the project's folder.
    with chdir(folder):
        api = reconnect(ledger)
    if revoke:
        click.echo(f"Revoking every token of {account}. The API server may accept one for ten more seconds.")
        for ref in tokens.revoke(api, account):
            click.echo(printable(f"The token in {ref} is now refused."))
    else:
        tokens.ask_for_rotation(api, account)
    done = fleet.run([stack], "up", canaries=(), refresh=False, parallel=1, fail_on=None, ignore=())
    click.echo(done.text())
    result, subject = done.outcomes[0].result, subject_of_deployer(name)
    users = {subject, *(c.subject for c in (result.credentials if result else ()) if subject in c.needs)}
    marks = {line.mark for line in (result.plan if result else ()) if line.name in users}
    if result and result.succeeded and marks and marks.isdisjoint({Mark.HELD, Mark.REMOVED}):
        return 0
    state = "Deploys with it fail" if revoke else "The old token stays in use"
    click.echo(f"{subject} has not delivered a new token everywhere. {state} until an `up` does.", err=True)
    return done.exit_status(expect_no_changes=False) or 1


def _find(name: str, stack: str, folder: Path) -> tuple[Ref, Json]:
    """In the state, so that it works for a program of your own, and while the config is broken."""
    found: dict[str, tuple[Ref, Json]] = {}
    for resource in export_resources(stack, folder).values():
        if resource["type"].endswith("/clearance:Ledger") and resource["inputs"].get("domain") == "deployers":
            ledger = revealed(resource["inputs"])
            accounts = (
                ref for ref in refs_in(decode_records(ledger["records"])) if ref.kind == SERVICE_ACCOUNT
            )
            found |= {ref.name: (ref, ledger) for ref in accounts}
    if name not in found:
        remedy = (
            suggest(name, sorted(found)) if found else "Run `pulumi up` first, with the stack's passphrase."
        )
        message = f"The state of the stack {stack} has no deployer of this name."
        raise ClearanceError(error("deployer.unknown", subject_of_deployer(name), message, remedy))
    return found[name]
