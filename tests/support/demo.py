"""The demo's world and stack, in a sandbox of their own."""

import subprocess

import yaml

from clearance.core.unknown import b64
from clearance.kube.kinds import CONFIG_MAP, SECRET
from clearance.kube.metadata import secret_value
from clearance.sandbox import world
from clearance.sandbox.demo import copy_project
from tests.support.engine import Project
from tests.support.stacks import impersonated

LEGACY, COPY = (SECRET.ref("org-acme", name) for name in ("credential-k7", "org-credential-k7"))
CLOUDDRIVER = SECRET.ref("spinnaker", world.CLOUDDRIVER_SECRET)


class Demo:
    def __init__(self, box, folder):
        self.box, self.admin = box, box.admin()
        self.project = Project(box, copy_project(folder), "demo")
        config = yaml.safe_load(self.project.stack_file.read_text())["config"]
        self.sections = {key.partition(":")[2]: value for key, value in config.items()}

    def configure(self, **sections):
        self.project.configure(**self.sections | sections)

    def rotate_azure_password(self, password):
        self.admin.patch(LEGACY, {"data": {"azure.azureoperator.clientsecret": b64(password)}})

    def azure_password(self):
        return secret_value(self.admin.get(COPY), "clientSecret").decode()

    def accounts(self):
        return yaml.safe_load(secret_value(self.admin.get(CLOUDDRIVER), "clouddriver-accounts.yml"))[
            "kubernetes"
        ]["accounts"]

    def workloads(self):
        names = [
            item["metadata"]["name"] for item in self.admin.api.get(CONFIG_MAP.path("shop"), "shop")["items"]
        ]
        stems = [name.removesuffix("-gcp-auth") for name in names if name.endswith("-gcp-auth")]
        return {stem: impersonated(self.admin, "shop", stem) for stem in stems}

    def start_up(self):
        command = [
            "pulumi",
            "up",
            "--yes",
            "--skip-preview",
            "--non-interactive",
            "--color=never",
            "--parallel=2",
        ]
        return subprocess.Popen(
            command,
            cwd=self.project.folder,
            env=self.project.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
