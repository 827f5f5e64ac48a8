"""OpenTofu with terraform-provider-google, the code inside pulumi-gcp, as an independent client."""

import json
import subprocess

from pydantic.alias_generators import to_snake

from clearance.sandbox.tools import ensure_tools

_PACKAGES = {"opentofu": ">=1.11", "terraform-provider-google": "7.33.*"}
_SERVICES = ("iam", "iam_beta", "pubsub", "resource_manager", "secret_manager")


class Tofu:
    def __init__(self, tools, cloud, folder):
        self._tofu, self._folder = tools / "tofu", folder
        url = cloud.plain_url
        endpoints = {f"{service}_custom_endpoint": f"{url}/v1/" for service in _SERVICES}
        # No project, as in our example stack.
        provider = {"access_token": "none", "storage_custom_endpoint": f"{url}/storage/v1/"} | endpoints
        required = {"google": {"source": "registry.terraform.io/hashicorp/google"}}
        self._write(
            "provider", {"terraform": {"required_providers": required}, "provider": {"google": provider}}
        )
        # The provider asks a metadata server and Google's user info regardless. Both end at loopback.
        self._environment = cloud.environment | {
            "GCE_METADATA_HOST": url.removeprefix("http://"),
            "HTTP_PROXY": url,
            "HOME": str(folder),
        }
        self.run("init", f"-plugin-dir={tools.parent / 'plugins'}")

    @staticmethod
    def install():
        return ensure_tools(_PACKAGES)

    def declare(self, resources):
        """`resources` maps `TYPE.NAME` to Pulumi's inputs."""
        blocks = {}
        for address, inputs in resources.items():
            kind, name = address.split(".")
            blocks.setdefault(kind, {})[name] = _arguments(inputs)
        self._write("main", {"resource": blocks})

    def apply(self, *flags):
        return self.run("apply", "-auto-approve", "-parallelism=32", *flags)

    def plan(self):
        """By address, the arguments that force a replacement."""
        self.run("plan", "-refresh=false", "-out=plan")
        changes = json.loads(self.run("show", "-json", "plan"))["resource_changes"]
        return {c["address"]: {path[0] for path in c["change"].get("replace_paths", ())} for c in changes}

    def run(self, command, *arguments):
        done = subprocess.run(
            [self._tofu, command, "-no-color", *arguments],
            cwd=self._folder,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert not done.returncode, done.stdout + done.stderr
        return done.stdout

    def _write(self, name, content):
        (self._folder / f"{name}.tf.json").write_text(json.dumps(content))


def _arguments(inputs):
    return {to_snake(key): _arguments(value) if key == "oidc" else value for key, value in inputs.items()}
