import csv
import io
import json
import shutil
import unicodedata
from datetime import UTC, datetime, timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families

from clearance.core.credential import Credential
from clearance.core.findings import error, skipped, warning
from clearance.inventory.report import render
from clearance.inventory.rows import ClusterView, Inventory, rows_of
from clearance.planning.survey import InventoryEntry, notes

NOW = datetime(2030, 1, 31, 12, tzinfo=UTC)
# What a tenant may put in a name: markup, a formula, a terminal escape, and the end of a label.
TEXT = '=1+1;@A1 <b id="bold">$rows</b> \x1b[2J "\\\n' + "\u65e5\u672c" * 70


def entry(subject, days=None, findings=(), identity="someone", **facts):
    expires = None if days is None else NOW + timedelta(days)
    credential = Credential(
        subject=subject, kind="account", identity=identity, expires=expires, findings=tuple(findings)
    )
    return InventoryEntry(credential=credential, source="a Secret", **facts)


def inventory_of(*views):
    return Inventory(taken=NOW, clusters=views, rows=rows_of(views, NOW, is_verified=True))


FLEET = inventory_of(
    ClusterView(
        "oslo",
        "https://oslo.example.com",
        [
            entry("account/endless", is_endless=True),
            entry("account/unknown"),
            entry("account/later", 400, notes=notes(open=True)),
            entry("account/soon", 9, login="same"),
            entry("account/gone", -2),
        ],
        unseen=[skipped("cluster.forbidden", "Secret/*/*", "It may not be listed.")],
    ),
    ClusterView("paris", "https://paris.example.com", [entry("account/soon", 10, login="same")]),
    ClusterView("rome", failure=[error("cluster.unreachable", "", "No answer.", "Look.")]),
)
ODD = inventory_of(
    ClusterView(
        TEXT,
        "https://oslo.example.com",
        [
            entry(
                TEXT,
                50,
                [warning("a.b", TEXT, TEXT, TEXT, breaks=False)],
                TEXT,
                stack=TEXT,
                notes=notes(open=True),
            )
        ],
        unseen=[skipped("cluster.forbidden", TEXT, TEXT)],
    )
)


def test_json_has_when_and_where_and_a_verdict_from_the_date():
    report = json.loads(render(FLEET, "json"))
    assert (report["takenAt"], [each["read"] for each in report["clusters"]]) == (
        "2030-01-31T12:00:00Z",
        [True, True, False],
    )
    assert [(r["subject"], r["expires"], r["verdict"], r["notes"]) for r in report["credentials"]] == [
        ("cluster/rome", None, "error", []),
        ("account/gone", "2030-01-29T12:00:00Z", "error", []),
        ("account/soon", "2030-02-09T12:00:00Z", "warning", ["shared"]),
        ("account/soon", "2030-02-10T12:00:00Z", "warning", ["shared"]),
        ("account/later", "2031-03-07T12:00:00Z", "ok", ["open"]),
        ("account/unknown", None, "ok", []),
        ("account/endless", None, "ok", []),
    ]
    assert json.loads(render(ODD, "json"))["credentials"][0]["subject"] == TEXT


def test_a_filtered_list_says_what_it_cannot_know():
    text = " ".join(render(FLEET.expiring(9), "text").split())
    assert "2 credentials: 1 expired, 1 expiring in 30 days" in text
    assert ("Not listed: 1 of unknown expiry." in text, "cluster/rome" in text) == (True, True)
    assert "not seen [cluster.forbidden] Secret/*/* on oslo" in text


@pytest.mark.parametrize("inventory", [FLEET, ODD, inventory_of(ClusterView("empty"))])
def test_text_fits_120_columns_and_steers_no_terminal(inventory):
    for line in render(inventory, "text").split("\n"):
        assert line.isprintable()
        assert sum(2 if unicodedata.east_asian_width(each) == "W" else 1 for each in line) <= 120


def test_every_csv_line_says_when_and_where():
    lines = list(csv.DictReader(io.StringIO(render(FLEET, "csv"))))
    assert [line["expires"] for line in lines[-3:-1]] == ["unknown", "never"]
    assert [lines[-1][key] for key in ("kind", "cluster", "server", "taken_at")] == [
        "not-seen",
        "oslo",
        "https://oslo.example.com",
        "2030-01-31T12:00:00Z",
    ]


@pytest.mark.parametrize("separator", [",", ";"])
def test_no_cell_is_a_formula(separator):
    lines = list(csv.reader(io.StringIO(render(ODD, "csv")), delimiter=separator))
    assert len(lines) == 3
    assert [cell for line in lines for cell in line if cell.lstrip().startswith(tuple("=+-@"))] == []


def test_metrics_have_one_series_for_each_cluster_and_subject():
    def series(inventory, name):
        (family,) = [
            f for f in text_string_to_metric_families(render(inventory, "prometheus")) if f.name == name
        ]
        return {(s.labels["context"], s.labels.get("subject")): s.value for s in family.samples}

    expiries = series(FLEET, "clearance_credential_expiry_timestamp_seconds")
    assert (len(expiries), expiries["paris", "account/soon"]) == (4, (NOW + timedelta(10)).timestamp())
    assert series(FLEET, "clearance_inventory_cluster_read")["rome", None] == 0
    assert series(ODD, "clearance_credential_verdict") == {(TEXT, TEXT): 1}


@pytest.mark.trial
def test_the_report_in_a_browser(tmp_path):
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("google-chrome") or pytest.skip("no Chromium on PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program, args=["--disable-quic"]).new_page()
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)

        def show(name, inventory):
            (file := tmp_path / name).write_text(render(inventory, "html"))
            page.goto(file.as_uri())

        def shown():
            return [name.partition("/")[2] for name in page.locator("tbody tr:visible b").all_inner_texts()]

        show("fleet.html", FLEET)
        assert page.locator("#totals b").all_inner_texts() == ["6", "1", "2", "1", "1", "2", "1", "1"]
        assert shown() == ["rome", "gone", "soon", "soon", "later", "unknown", "endless"]
        page.get_by_role("button", name="Credential").click()
        assert shown() == ["endless", "gone", "later", "soon", "soon", "unknown", "rome"]
        for _ in range(2):
            page.get_by_role("button", name="Expires").click()
        assert shown() == ["endless", "rome", "unknown", "later", "soon", "soon", "gone"]

        february = page.get_by_role("button", name="Feb 2030: 2")
        february.click()
        assert (shown(), page.inner_text("output")) == (["soon", "soon"], "2 of 7 shown")
        february.click()
        page.select_option("[name=notes]", "open")
        assert shown() == ["later"]
        page.select_option("[name=notes]", "")
        page.fill("input", "GONE oslo")
        assert shown() == ["gone"]

        show("odd.html", ODD)
        assert page.locator("#bold").count() == 0
        assert '<b id="bold">$rows</b>' in page.inner_text("tbody b")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert (requests, complaints) == ([(tmp_path / name).as_uri() for name in ("fleet.html", "odd.html")], [])


def test_a_skipped_verdict_comes_with_its_reason():
    untried = [
        entry(name, findings=[skipped("credential.untried", name, "It runs a command.")]) for name in "ab"
    ]
    text = render(inventory_of(ClusterView("oslo", "https://oslo.example.com", untried)), "text")
    assert "skipped [credential.untried] a, b: It runs a command." in text
