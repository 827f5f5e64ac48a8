"""The ledger, as the program sees it. It is stored before anything is written."""

from collections.abc import Sequence
from typing import Any

import pulumi
from pulumi import dynamic

from clearance.cluster.directory import RUN_UPGRADE, UPGRADE
from clearance.cluster.ledger_resource import LedgerProvider
from clearance.cluster.stored import Receipt
from clearance.core.errors import ClearanceError
from clearance.core.findings import error
from clearance.kube.identity import KEY
from clearance.planning.ledger import (
    Record,
    decode_records,
    encode_with_digest,
    grants_digest,
    grants_in,
    places_in,
    uncovered,
)


class Ledger(dynamic.Resource, module="clearance", name="Ledger"):
    before: pulumi.Output[str]
    digest: pulumi.Output[str]
    records: pulumi.Output[str]
    """All that it remembers. The text changes only with the resource."""

    def __init__(
        self, name: str, current: Sequence[Record], props: dict[str, Any], opts: pulumi.ResourceOptions
    ) -> None:
        self._current, self._receipt = current, Receipt()
        self._sent, self._digest = encode_with_digest(current)
        own = {
            "records": pulumi.Output.secret(self._sent),
            "digest": pulumi.Output.secret(self._digest),
            "before": pulumi.Output.secret(""),
            "grants": grants_digest(current),
        }
        # Then a forced replacement deletes the locks first, and they refuse.
        opts.delete_before_replace = True
        super().__init__(LedgerProvider(), name, props | own | self._receipt.as_input(), opts)

    async def earlier_records(self) -> Sequence[Record] | None:
        """None if the engine has left the ledger out although it has something new to remember."""
        if await self._receipt.came_back(self):
            return decode_records(await self.before.future())
        text = await self.records.future()
        if text == self._sent or await self.digest.future() == self._digest:
            return self._current
        stored, current = decode_records(text), self._current
        if places_in(current) <= places_in(stored) and grants_in(current) <= grants_in(stored):
            return [*current, *uncovered(stored, current)]
        return None


def refuse_unretained_files(records: Sequence[Record]) -> None:
    """Before 0.2, the engine deleted a protected component's objects itself, a shared one included."""
    if any(place.shared and not place.purpose for record in records for place in record.places):
        message = "The state has a protected Secret that is now shared, and that the engine would delete."
        raise ClearanceError(error(UPGRADE, KEY, message, RUN_UPGRADE))
