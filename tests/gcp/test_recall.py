"""The names that a preview gives to grants with an unknown part."""

import json

import pytest

from clearance.core.unknown import UNKNOWN
from tests.gcp.support import FLEET, READER, plan, workload
from tests.support.sites import site_for

LOGS = READER | {"bucket": "acme-logs"}
SOME_BUCKET = READER | {"bucket": UNKNOWN}


@pytest.fixture
def run(tmp_path):
    """The names that are known, and the probe's verdict."""

    def run(memory, pool=FLEET, **keys):
        planned = plan(site_for(None, tmp_path), pool=pool, manageIam=True, workloads=[workload(**keys)])
        verdict = planned.probe.function(json.loads(json.dumps(planned.probe.request)), memory)
        return [entry.name for entry in planned.identities["shop/cart"].in_google], verdict

    return run


@pytest.mark.parametrize(
    "unknown",
    [
        {"pool": FLEET | {"workloadIdentityPool": UNKNOWN}},
        {"serviceAccount": UNKNOWN},
        {"roles": [SOME_BUCKET, SOME_BUCKET]},
        {"roles": [READER | {"role": UNKNOWN}, LOGS]},
    ],
)
def test_what_exists_keeps_its_name(run, unknown):
    known = {"roles": [READER, LOGS], "createServiceAccount": True}
    names, up = run({}, **known)
    _, preview = run(up.memory, **known | unknown)
    assert (len(set(names)), up.result, preview.result) == (4, {}, {"shop/cart": names})


def test_a_new_grant_takes_no_name_from_another(run):
    names, up = run({}, roles=[READER])
    _, preview = run(up.memory, roles=[SOME_BUCKET, READER])
    assert preview.result == {"shop/cart": [None, *names]}


def test_a_removed_grant_lends_its_name_to_no_other_role(run):
    _, up = run({}, roles=[READER])
    _, preview = run(up.memory, roles=[SOME_BUCKET | {"role": "roles/storage.admin"}])
    assert preview.result["shop/cart"][0] is None
