"""What `Stack.from_config` makes of Python values."""

from datetime import date
from enum import Enum
from pathlib import Path
from uuid import UUID

import pytest
from pydantic import BaseModel, SecretBytes, SecretStr

from clearance.automation import ClearanceError, Stack
from clearance.automation.values import Values
from clearance.core.waivers import Waiver
from clearance.spinnaker.model import SpinnakerConfig

PASSWORD = "pässword-8c1f"
GUID = "3f2504e0-4f89-41d3-9a0c-0305e82c3301"


class Login(BaseModel):
    password: SecretStr


@pytest.mark.parametrize(
    "secret", [SecretStr(PASSWORD), SecretBytes(PASSWORD.encode()), PASSWORD.encode()], ids=type
)
def test_a_secret_is_unwrapped_and_marked(secret):
    values = Values.of({"azure": {"identities": [{"name": "ci", "clientSecret": secret}]}})
    assert values.config == {"clearance:azure": {"identities": [{"name": "ci", "clientSecret": PASSWORD}]}}
    assert values.secret_paths == [("clearance:azure", "identities", 0, "clientSecret")]
    assert PASSWORD not in repr(values)


def test_secrets_inside_models_too():
    settings = {"token": SecretStr(PASSWORD), "login": Login(password=PASSWORD)}
    account = {"name": "a", "type": "Kubernetes", "kubernetes": {"useServiceAccount": True}}
    values = Values.of({"spinnaker": SpinnakerConfig(accounts=[account | {"settings": settings}])})
    (dumped,) = values.config["clearance:spinnaker"]["accounts"]
    assert dumped == account | {"settings": {"token": PASSWORD, "login": {"password": PASSWORD}}}
    assert [path[4:] for path in values.secret_paths] == [("token",), ("login", "password")]


def test_values_with_one_obvious_text_become_it():
    waiver = Waiver(check="docker.unreachable", subject="account/hub", until=date(2027, 1, 15), reason="down")
    others = (Path("a/b"), UUID(GUID), Enum("Kind", {"GKE": "gke"}).GKE, 1.5, True, None)
    values = Values.of({"waive": [waiver], "gcp": {"others": others}, "azure": None})
    assert values.config["clearance:waive"][0]["until"] == "2027-01-15"
    assert values.config["clearance:gcp"] == {"others": ["a/b", GUID, "gke", 1.5, True, None]}
    assert (list(values.config), values.secret_paths) == (["clearance:waive", "clearance:gcp"], [])


@pytest.mark.parametrize(
    ("value", "says"),
    [
        (object(), "type `object`"),
        ({PASSWORD}, "type `set`"),
        (lambda: PASSWORD, "type `function`"),
        (b"\xff" + PASSWORD.encode(), "not UTF-8"),
        ({SecretStr(PASSWORD): 1}, "key of type `SecretStr`"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_anything_else_is_refused_by_its_path(value, says):
    with pytest.raises(ClearanceError, match=says) as refusal:
        Stack.from_config("memory", azure={"identities": [{"clientSecret": value}]})
    assert [finding.subject for finding in refusal.value.findings] == [
        "clearance:azure.identities[0].clientSecret"
    ]
    assert PASSWORD not in str(refusal.value)


def test_a_whole_section_cannot_be_one_secret():
    with pytest.raises(ClearanceError, match="neither a mapping nor a model"):
        Stack.from_config("memory", cluster=SecretStr("{}"))
