"""The rules that need neither a cluster nor a network."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from clearance.core.findings import Finding, error, warning
from clearance.core.types import Json, dig, dotted
from clearance.core.unknown import is_unknown
from clearance.spinnaker.model.providers import (
    AWS,
    CLOUD_FOUNDRY,
    DOCKER,
    DOCKER_PASSWORDS,
    KUBERNETES,
    PROVIDERS,
    Provider,
)
from clearance.spinnaker.read.accounts import Account
from clearance.spinnaker.read.references import has_placeholder
from clearance.spinnaker.read.service import CONFIG, Service

_NAME = re.compile(r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?")
_HOST = re.compile(r"[-a-z0-9]+(?:\.[-a-z0-9]+)+(?::[0-9]{1,5})?")
_HOOK_FIELDS = {
    "notificationTargetARN": (r"arn:aws[-a-z]*:sns:[^:]+:[^:]+:[^:]+", "arn:aws:sns:REGION:ACCOUNT:TOPIC"),
    "roleARN": (r"arn:aws[-a-z]*:iam::[^:]+:[^:]+", "arn:aws:iam::ACCOUNT:role/NAME"),
    "defaultResult": (r"ABANDON|CONTINUE", "ABANDON or CONTINUE"),
}


def defects(account: Account, known: Mapping[str, bytes]) -> Iterator[Finding]:
    """What clouddriver could not load, or would load as something else. Such an account is never written."""
    provider, entry, subject = account.provider, account.entry, account.origin.subject
    if provider is None:
        return
    for key, expected, remedy in _mistyped(provider, entry):
        yield error("account.invalid", subject, f"`{key}` must be {expected}.", remedy)
    for key in provider.required:
        if entry.get(key, "") == "":
            yield error("account.incomplete", subject, f"`{key}` is missing.", f"Set `{key}`.")
    # With an empty kubeconfig, clouddriver would fall back on its own pod's identity.
    for key in provider.auth:
        if isinstance(value := entry.get(key), str) and value in known and not known[value].strip():
            message = f"What `{key}` refers to is empty."
            yield error("reference.missing", subject, message, "Put the credential in it.")
    for group in provider.exclusive:
        if len(chosen := [key for key in group if entry.get(key)]) > 1:
            message = f"{' and '.join(f'`{key}`' for key in chosen)} exclude each other."
            yield error("account.exclusive", subject, message, "Keep one of them.")


def _mistyped(provider: Provider, entry: Json) -> Iterator[tuple[str, str, str]]:
    for key, value in entry.items():
        # Spring fills in a placeholder first, and then makes a flag or a list of text out of it.
        if isinstance(value, str) and (
            is_unknown(value) or (has_placeholder(value) and key not in provider.others)
        ):
            continue
        if key in provider.texts and not isinstance(value, str):
            yield key, "text", "Put the value in quotes; YAML may alter one that looks like a number."
        elif key in provider.lists and not _is_list_of(str, value):
            yield key, "a list of text", 'Write it as ["a", "b"].'
        elif key in provider.flags and not isinstance(value, bool):
            yield key, "true or false", "Write true or false, without quotes."
        elif key in provider.others and not _is_list_of(dict, value):
            yield key, "a list of mappings", "Write each item as key: value pairs, such as `- name: ...`."


def _is_list_of(kind: type, value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, kind) for item in value)


def account_rules(account: Account) -> Iterator[Finding]:
    """For an account without defects."""
    provider, entry, subject = account.provider, account.entry, account.origin.subject
    if provider in (DOCKER, CLOUD_FOUNDRY) and not _NAME.fullmatch(account.name):
        remedy = "Use lower-case letters, digits and dashes, with no dash at either end."
        yield error("account.name", subject, "This name is not valid for an account of this type.", remedy)
    if provider is KUBERNETES and not any(entry.get(key) for key in KUBERNETES.auth):
        message = "No auth is set, so clouddriver falls back on its pod's ServiceAccount."
        yield warning("account.auth", subject, message, "Set `serviceAccount: true`, or a kubeconfig.")
    if provider is DOCKER and bool(entry.get("username")) != any(map(entry.get, DOCKER_PASSWORDS)):
        message = "Only one of the username and the password is set."
        yield error("docker.credentials", subject, message, "Set both, or neither for anonymous access.")
    if provider is CLOUD_FOUNDRY and _is_literal(entry["api"]) and not _HOST.fullmatch(entry["api"]):
        remedy = "Write it in lower case, with no scheme or path: api.sys.example.com."
        yield error("cloudfoundry.api", subject, "`api` is not a bare host name.", remedy)
    if provider is AWS and not is_unknown(hooks := entry.get("lifecycleHooks", [])):
        for index, hook in enumerate(hooks):
            for key, expected in _hook_faults(hook):
                message = f"`lifecycleHooks[{index}].{key}` is missing or not valid."
                yield error("aws.lifecycle-hook", subject, message, f"Write {expected}.")


def _is_literal(text: str) -> bool:
    return not (is_unknown(text) or has_placeholder(text) or text.startswith("encrypted:"))


def _hook_faults(hook: Json) -> Iterator[tuple[str, str]]:
    for key, (pattern, expected) in _HOOK_FIELDS.items():
        if _is_literal(text := str(hook.get(key))) and not re.fullmatch(pattern, text):
            yield key, expected
    seconds = str(hook.get("heartbeatTimeout")).removesuffix(".0")
    if _is_literal(seconds) and not (re.fullmatch("[0-9]{2,4}", seconds) and 30 <= int(seconds) <= 7200):
        yield "heartbeatTimeout", "a number of seconds from 30 to 7200"


def lambda_region(entry: Json, service: Service | None) -> str | None:
    """The account's first region, or else the first of the defaults."""
    for regions in (entry.get("regions"), service and service.setting("aws.defaultRegions")):
        name = dig(regions[0], "name") if regions and isinstance(regions, list) else regions
        if name and isinstance(name, str):
            return name
    return None


def lambda_rules(account: Account, service: Service | None) -> Iterator[Finding]:
    subject = account.origin.subject
    for check, key in (("lambda.account-id", "accountId"), ("lambda.assume-role", "assumeRole")):
        if not account.entry.get(key):
            yield error(check, subject, f"`lambdaEnabled` is set, but `{key}` is missing.", f"Set `{key}`.")
    if not lambda_region(account.entry, service):
        remedy = "Set the account's `regions`, or the SpinnakerService's `providers.aws.defaultRegions`."
        yield error("lambda.regions", subject, "`lambdaEnabled` is set, but there is no region.", remedy)


def aws_key_rules(service: Service) -> Iterator[Finding]:
    """Static keys are optional, since clouddriver may have a role of its own. Half a pair is a mistake."""
    missing = [key for key in ("accessKeyId", "secretAccessKey") if not service.setting(f"aws.{key}")]
    if len(missing) == 1:
        message = f"`providers.aws.{missing[0]}` is missing, though the other half of the key is set."
        remedy = "Set both, or neither to use the role of clouddriver's pod."
        yield service.error("lambda.keys", (*CONFIG, "providers", "aws"), message, remedy)


def version_rules(service: Service) -> Iterator[Finding]:
    version = service.get(*CONFIG, "version")
    if not isinstance(version, str) or not version.strip():
        fault = "is not set" if version in (None, "") else "is not text"
        message = f"`spec.spinnakerConfig.config.version` {fault}."
        remedy = 'Set it to a Spinnaker release, in quotes: "1.28.1".'
        yield service.error("service.version", (*CONFIG, "version"), message, remedy)


def provider_rules(service: Service, provider: Provider, others: Sequence[Account]) -> Iterator[Finding]:
    """`others` are the accounts from outside the service, which may hold the primary one."""
    for path, listed in service.account_lists(provider):
        if not isinstance(listed, list):
            message = f"`{dotted(path)}` is not a list."
            yield service.error("service.invalid", path, message, "Write one `- name: ...` item for each.")
    names = sorted({a.name for a in (*service.accounts, *others) if a.provider is provider})
    for path, primary in service.definitions(f"{provider.prefix}.primaryAccount")[-1:]:
        if primary != "" and _is_literal(str(primary)) and primary not in names:
            message = f"The `primaryAccount` of {provider.prefix}, `{primary}`, is not one of its accounts."
            remedy = f"Name one of: {', '.join(names)}." if names else "Add that account, or remove the key."
            yield service.error("service.primary-account", path, message, remedy)


def providers_in_use(service: Service) -> list[Provider]:
    return [provider for provider in PROVIDERS if service.uses(provider)]


def repeated_names(accounts: Sequence[Account]) -> set[str]:
    return {name for name, count in Counter(account.name for account in accounts).items() if count > 1}


def duplicate(subject: str) -> Finding:
    message = "Another account has the same name."
    return error("account.duplicate", subject, message, "Rename one; names are unique across all types.")
