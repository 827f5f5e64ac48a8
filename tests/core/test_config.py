from datetime import date
from typing import Annotated

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clearance.core.config import ConfigModel, parse, rule
from clearance.core.errors import ClearanceError
from clearance.core.findings import Severity, error, warning
from clearance.core.names import Namespace, is_namespace, is_object_name
from clearance.core.unknown import UNKNOWN
from clearance.core.waivers import parse_waivers
from clearance.core.waiving import waive


class Item(ConfigModel):
    namespace: Namespace
    client_secret: Annotated[str, rule(str.islower, "It shouts.", "Whisper.")] = ""
    count: int = 1


class Top(ConfigModel):
    items: tuple[Item | int, ...] = ()


def problems(model, data):
    with pytest.raises(ClearanceError) as caught:
        parse(model, data, "top")
    return {f.subject: f"{f.message} {f.remedy}" for f in caught.value.findings}


def test_every_problem_is_reported_with_its_path_and_without_its_value():
    found = problems(Item, {"clientsecret": "hunter2", "clientSecret": "HUNTER2", "count": "hunter2"})
    assert found == {
        "top.namespace": "This key is required. Add `namespace`.",
        "top.clientSecret": "It shouts. Whisper.",
        "top.count": "Expected a whole number, but found text. Write a whole number.",
        "top.clientsecret": "This key is not known. Did you mean `clientSecret`? "
        "Valid here: namespace, clientSecret, count.",
    }


def test_the_labels_of_a_union_stay_out_of_the_path():
    assert (
        "Did you mean `count`?"
        in problems(Top, {"items": [{"namespace": "a", "cont": 1}]})["top.items[0].cont"]
    )


def test_an_unquoted_number_is_not_taken_for_text():
    assert "Put the value in quotes" in problems(Item, {"namespace": 123})["top.namespace"]


def test_a_key_without_a_value_is_absent_and_both_spellings_work():
    assert parse(Item, {"namespace": "a", "count": None, "client_secret": "x"}, "top") == Item(
        namespace="a", clientSecret="x"
    )


def test_an_unknown_value_passes_rules_but_cannot_decide_structure():
    assert parse(Item, {"namespace": "a", "clientSecret": f"A{UNKNOWN}"}, "top")
    found = problems(Item, {"namespace": UNKNOWN, "count": UNKNOWN})
    assert ["decides which resources exist" in text for text in found.values()] == [True, True]


@given(st.text("ab0-.A_\n", max_size=8))
def test_name_rules_agree_with_their_definition(text):
    def is_label(part):
        return part != "" and set(part) <= set("ab0-") and "-" not in (part[0], part[-1])

    assert is_namespace(text) == is_label(text)
    assert is_object_name(text) == all(map(is_label, text.split(".")))


def test_names_have_kubernetes_lengths():
    assert [is_namespace("a" * 63), is_namespace("a" * 64)] == [True, False]
    assert [is_object_name("a" * 253), is_object_name("a" * 254)] == [True, False]


WAIVER = {"check": "docker.unreachable", "subject": "account/hub", "until": "2027-01-15", "reason": "outage"}
OUTAGE = error("docker.unreachable", "account/hub", "It is down.", "Wait.")


def test_a_waiver_holds_through_its_last_day():
    waivers = parse_waivers([WAIVER])
    [last_day], [day_after] = (waive([OUTAGE], waivers, date(2027, 1, day)) for day in (15, 16))
    assert (last_day.severity, last_day.message) == (
        Severity.WARNING,
        "It is down. Waived until 2027-01-15: outage",
    )
    assert (day_after.blocks, day_after.message) == (True, "It is down. Its waiver ended on 2027-01-15.")


def test_a_waiver_lifts_its_own_error_only():
    others = [
        error("docker.unreachable", "account/quay", "It is down.", "Wait."),
        error("docker.rejected", "account/hub", "No.", "Log in."),
        warning("docker.unreachable", "account/hub", "It is slow.", "Wait.", breaks=False),
    ]
    assert waive(others, parse_waivers([WAIVER]), date(2027, 1, 1)) == others


def test_a_waivers_date_may_be_unquoted_but_not_ambiguous():
    assert parse_waivers([WAIVER | {"until": "2027-01-15 00:00:00 +0000 UTC"}])[0].until == date(2027, 1, 15)
    with pytest.raises(ClearanceError, match=r"(?s)waive\[0\].until.*year-month-day"):
        parse_waivers([WAIVER | {"until": "01/02/2027"}])
    with pytest.raises(ClearanceError, match="Did you mean `reason`"):
        parse_waivers([WAIVER | {"raeson": "x"}])
