"""The state machine, briefly. `CLEARANCE_EXAMPLES=500` makes it a long run."""

import os

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis.stateful import run_state_machine_as_test

from clearance.planning import evaluate, removal
from clearance.planning.ownership import Owner
from tests.promise.machine import Promise, registry
from tests.promise.platform import Platform
from tests.support.engine import Project

EXAMPLES = int(os.environ.get("CLEARANCE_EXAMPLES", "12"))


@pytest.fixture(scope="module", autouse=True)
def _registry():
    with registry() as Promise.registry_url:
        yield


def explore(machine, examples, steps, **options):
    limits = settings(
        max_examples=examples, stateful_step_count=steps, suppress_health_check=list(HealthCheck), **options
    )
    run_state_machine_as_test(machine, settings=limits)


def test_no_sequence_of_mistakes_loses_a_credential():
    explore(Promise, EXAMPLES, 12, report_multiple_bugs=False, phases=[Phase.generate])


@pytest.mark.trial
@pytest.mark.parametrize(
    ("target", "name", "undone"),
    [
        (removal, "_missing", lambda record, *_: removal.Fate(record, True, "absent")),
        (removal, "_missing", lambda record, *_: removal.Fate(record, False, "absent")),
        (Owner, "may_delete", lambda *_: True),
        (evaluate._Evaluation, "_hold", lambda *_: None),
        (evaluate, "refuse_a_move", lambda *_: None),
    ],
    ids=["absence-deletes", "nothing-is-removed", "marks-are-ignored", "nothing-is-held", "a-move-goes-on"],
)
def test_it_fails_once_a_rule_is_undone(monkeypatch, target, name, undone):
    monkeypatch.setattr(target, name, undone)
    with pytest.raises(AssertionError):
        explore(Promise, 600, 12, phases=[Phase.generate], report_multiple_bugs=False)


@pytest.mark.trial
def test_some_of_its_sequences_on_the_real_engine(sandbox, admin, tmp_path):
    class OnTheEngine(Promise):
        is_simulated = False

        def start(self):
            self.platform = Platform(admin.api, self.registry_url)
            self.project = Project(sandbox, tmp_path / self.platform.namespace)

        def run_stack(self):
            self.project.configure(**self.platform.sections())
            return None if self.project.up(fails=None).code else True

        def assert_settled(self, _first):
            self.project.up_changes_nothing()

    explore(OnTheEngine, 3, 5, phases=[Phase.generate])
