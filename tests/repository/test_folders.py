"""`clearance check FOLDER`, with real Kustomize, Helm and SOPS."""

import os
import subprocess
from pathlib import Path

import pytest

from clearance.sandbox.tools import ensure_tools
from clearance.sandbox.world import secret
from tests.inventory.estate import deployment
from tests.support.cli import check, clearance
from tests.support.objects import env_from
from tests.support.servers import Reply, serve

CART = deployment("shop", "cart", env_from("db", "password"))
WRONG = secret("shop", "db", {"pass": "x"})


def errors(*arguments):
    return [f for f in check("--offline", *arguments)[1] if f["severity"] in ("error", "warning")]


def line_of(finding):
    return Path(finding["file"]).read_text().splitlines()[finding["line"] - 1].strip()


@pytest.fixture
def with_helm_and_sops(put, monkeypatch):
    tools = ensure_tools({"kubernetes-helm": ">=3.16", "go-sops": "*", "age": "*"})
    monkeypatch.setenv("PATH", f"{tools}{os.pathsep}{os.environ['PATH']}")


@pytest.mark.parametrize("is_repository", [True, False])
def test_ordinary_and_ignored_files_are_no_findings(put, is_repository):
    if is_repository:
        subprocess.run(["git", "init", "--quiet"], check=True)
    put(".gitignore", "out/\n")
    put("out/broken.yaml", "kind: [\n")
    put("values.yaml", {"config": {"level": "info"}})
    put("playbook.yml", [{"hosts": "all"}])
    put("notes.yaml", "a: [\n")
    result = clearance("check", "--offline", ".")
    assert (result.exit_code, result.stdout.strip()) == (
        0,
        "0 errors, 0 warnings, 0 skipped, 0 ok; 4 files with nothing to check",
    )
    put("app.yaml", "apiVersion: v1\nkind: Secret\ndata: [\n")
    assert [(f["check"], f["file"]) for f in errors(".")] == [("file.invalid", "app.yaml")]


def test_a_quoted_action_does_not_hide_a_broken_manifest(put):
    put("template.yaml", "{{- if .on }}\nkind: Secret\n{{- end }}\n")
    put("jinja.yaml", "{# a comment #}\nkind: Secret\n")
    put("app/a.yaml", 'kind: ExternalSecret\nspec:\n  a: "{{ .a }}"\n  b: c\n d: e\n')
    put("other/kustomization.yaml", "resources: [\n")
    broken = sorted(f["file"] for f in errors(".") if f["check"] == "file.invalid")
    assert broken == ["app/a.yaml", "other/kustomization.yaml"]


@pytest.mark.parametrize("listed", ["more/patch.yaml", "more"])
def test_a_built_in_transformer_fetches_nothing(put, listed):
    with serve(lambda _: Reply(404)) as server:
        patch = {"apiVersion": "builtin", "kind": "PatchTransformer", "metadata": {"name": "a"}}
        put("more/patch.yaml", patch | {"path": f"{server.url}/patch.yaml"})
        put("more/kustomization.yaml", {"resources": ["patch.yaml"]})
        put("kustomization.yaml", {"transformers": [listed]})
        messages = " ".join(f["message"] for f in check("--offline", ".")[1])
    assert (server.requests, "may fetch a URL" in messages) == ([], True)


def test_a_fault_in_a_base_is_one_finding_that_names_its_overlays(put):
    put(
        "base/kustomization.yaml",
        {"resources": [put("base/cart.yaml", CART)[5:], put("base/db.yaml", WRONG)[5:]]},
    )
    for name in "abcdefg":
        put(f"{name}/kustomization.yaml", {"resources": ["../base"]})
    [finding] = errors(".")
    assert finding["message"].endswith("This is in the overlays a, b, c, d, e and 2 more.")


def test_each_overlay_is_a_world_of_its_own_and_leads_back_to_the_source(put):
    put("base/cart.yaml", CART)
    put("base/kustomization.yaml", {"resources": ["cart.yaml"]})
    for name, key in (("test", "password"), ("prod", "pass")):
        generated = [{"name": "db", "literals": [f"{key}=hunter2"]}]
        settings = {
            "resources": ["../base"],
            "namespace": "shop",
            "namePrefix": f"{name}-",
            "secretGenerator": generated,
        }
        put(f"{name}/kustomization.yaml", settings)
    [finding] = errors(".")
    assert (finding["subject"], finding["file"], line_of(finding)) == (
        "Deployment/shop/prod-cart",
        "base/cart.yaml",
        "secretKeyRef:",
    )
    assert ("overlay prod" in finding["message"], "hunter2" in str(finding)) == (True, False)

    patch = deployment("shop", "cart", env_from("db", "secret"))
    put("test/patch.yaml", patch)
    put(
        "test/kustomization.yaml",
        {"resources": ["../base", put("test/db.yaml", WRONG)[5:]], "patches": [{"path": "patch.yaml"}]},
    )
    assert [f["file"] for f in errors("test")] == ["test/patch.yaml"]


@pytest.mark.parametrize("key", ["resources", "patchesStrategicMerge", "transformers"])
def test_nothing_is_fetched_and_the_files_are_checked_as_they_are(put, key):
    with serve(lambda _: Reply(404)) as server:
        put("app/all.yaml", CART, WRONG)
        settings = {"resources": ["all.yaml"]}
        settings[key] = [*settings.get(key, ()), f"{server.url}/more.yaml"]
        put("app/kustomization.yaml", settings)
        text = clearance("check", "--offline", ".").stdout
        assert server.requests == []
    assert ("reference.missing-key" in text.splitlines()[1], "names something remote" in text) == (True, True)


def test_no_plugin_is_run(put):
    put("app/run.sh", "#!/bin/sh\ntouch ran\n")
    Path("app/run.sh").chmod(0o700)
    function = {"config.kubernetes.io/function": "exec:\n  path: ./run.sh"}
    put(
        "app/make.yaml",
        {"apiVersion": "a/v1", "kind": "Make", "metadata": {"name": "a", "annotations": function}},
    )
    put("app/kustomization.yaml", {"generators": ["make.yaml"]})
    assert ("needs a plugin" in clearance("check", "--offline", ".").stdout, list(Path().rglob("ran"))) == (
        True,
        [],
    )


def test_plain_folders_with_the_same_names_are_not_mixed(put):
    put("test/all.yaml", CART, secret("shop", "db", {"password": "x"}))
    put("prod/cart.yaml", CART)
    put("prod/db.yaml", WRONG)
    assert [f["file"] for f in errors(".")] == ["prod/cart.yaml"]


@pytest.mark.trial
def test_a_chart_is_rendered(put, with_helm_and_sops):
    put("shop/Chart.yaml", {"apiVersion": "v2", "name": "shop", "version": "1.0.0"})
    put("shop/values.yaml", {"key": "pasword"})
    put("shop/templates/db.yaml", secret("shop", "db", {"password": "x"}))
    put("shop/templates/cart.yaml", deployment("shop", "cart", env_from("db", "{{ .Values.key }}")))
    assert [(f["check"], f["file"]) for f in errors(".")] == [
        ("reference.missing-key", "shop/templates/cart.yaml")
    ]


@pytest.mark.trial
def test_the_keys_of_a_secret_that_sops_encrypted_are_known(put, with_helm_and_sops):
    key = subprocess.run(["age-keygen"], capture_output=True, text=True, check=True).stdout
    recipient = key.split("public key: ")[1].split()[0]
    encrypt = ["sops", "--encrypt", "--in-place", f"--age={recipient}", "--encrypted-regex=^data$"]
    subprocess.run(
        [*encrypt, put("app/db.yaml", WRONG)],
        check=True,
        env=os.environ | {"SOPS_DISABLE_VERSION_CHECK": "1"},
    )
    put("app/cart.yaml", CART, deployment("shop", "till", env_from("db", "pass")))
    put("app/kustomization.yaml", {"resources": ["db.yaml", "cart.yaml"]})
    assert [(f["check"], f["subject"]) for f in errors(".")] == [
        ("reference.missing-key", "Deployment/shop/cart")
    ]
