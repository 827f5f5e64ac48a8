import re

import pytest

from clearance.stack.schema import schema_text
from docs import arguments, components
from docs.reference import reference
from tests.support.engine import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]


def test_the_generated_files_are_current():
    assert (REPOSITORY / "docs/config.md").read_text() == reference(), "run `make docs`"
    assert (REPOSITORY / "stacks/clearance.schema.json").read_text() == schema_text(), "run `make docs`"
    assert (REPOSITORY / "docs/components.md").read_text() == components.reference(), "run `make docs`"
    assert arguments.TARGET.read_text() == arguments.source(), "run `make docs`"


def test_every_argument_and_output_of_a_component_is_explained():
    assert [row for row in components.reference().splitlines() if row.endswith("|  |")] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_check_id_that_is_spelt_out_in_the_source_is_documented():
    source = "".join(path.read_text() for path in REPOSITORY.glob("components/clearance/**/*.py"))
    ids = set(re.findall(r'\b(?:error|warning|skipped|Finding)\(\s*"([a-z]+\.[a-z-]+)"', source))
    docs = "".join(page.read_text() for page in PAGES)
    assert len(ids) > 50
    assert (
        sorted(
            check for check in ids if f"`{check}`" not in docs and not check.startswith(("sandbox.", "demo."))
        )
        == []
    )
