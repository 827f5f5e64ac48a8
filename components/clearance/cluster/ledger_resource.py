"""The provider of the ledger, which is one component's memory of what it delivered."""

from pulumi import dynamic

from clearance.cluster.stored import EchoProvider, without_traceback
from clearance.core.types import Json


class LedgerProvider(EchoProvider):
    """Stored in state by its import path, which therefore never changes."""

    compared = (*EchoProvider.compared, "owner", "grants")

    @without_traceback()
    def check(self, _olds: Json, news: Json) -> dynamic.CheckResult:
        """Unlike the outputs, the inputs are stored even by a run without changes."""
        before = _olds.get("records", "")
        if before and not (_olds.get("clusterUid") == news["clusterUid"] and _are_alike(_olds, news)):
            from clearance.cluster import upkeep

            upkeep.refuse_a_move(_olds, news)
            if carried := upkeep.carried_over(before, news):
                news = news | {"records": carried, "digest": ""}
        return dynamic.CheckResult(news | {"before": before}, [])

    def diff(self, _id: str, _olds: Json, _news: Json) -> dynamic.DiffResult:
        is_changed = super().diff(_id, _olds, _news).changes
        if is_changed or _are_alike(_olds, _news):
            return dynamic.DiffResult(changes=is_changed)
        from clearance.planning.ledger import decode_records, has_news

        return dynamic.DiffResult(
            changes=has_news(decode_records(_olds["records"]), decode_records(_news["records"]))
        )

    @without_traceback()
    def delete(self, _id: str, _props: Json) -> None:
        """Only `destroy` gets past the locks while anything is left."""
        from clearance.cluster import upkeep

        upkeep.destroy(_props)


def _are_alike(olds: Json, news: Json) -> bool:
    """This spares a run without changes from decoding every record. What is carried over has no digest."""
    is_same = olds["records"] == news["records"]
    return is_same or (bool(olds.get("digest")) and olds["digest"] == news["digest"])
