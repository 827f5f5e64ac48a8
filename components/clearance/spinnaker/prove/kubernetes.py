"""Whether a Kubernetes account can see what clouddriver will ask for."""

import base64
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from cryptography import x509

from clearance.core import clock
from clearance.core.concurrency import Task, run_tasks
from clearance.core.errors import ClearanceError
from clearance.core.findings import Finding, error, ok, skipped, warning
from clearance.core.names import is_namespace, is_object_name
from clearance.core.types import dig
from clearance.core.yamlfile import load_mapping
from clearance.kube import kubeconfig
from clearance.kube.api import Api, ApiError, Cause
from clearance.kube.kinds import NAMESPACE, SERVICE_ACCOUNT, Kind
from clearance.kube.kubeconfig import Access, KubeconfigError
from clearance.spinnaker.decide.job import StopError
from clearance.spinnaker.prove.context import Context

EXPIRY_WARNING = timedelta(days=30)
_POD = Kind("v1", "Pod", "pods")
_REVIEW = Kind("authorization.k8s.io/v1", "SubjectAccessReview", "subjectaccessreviews")
_REQUESTS_AT_ONCE = 8


def prepare(context: Context) -> Callable[[], list[Finding]]:
    namespaces = list(dict.fromkeys(context.texts("namespaces")))
    if not all(map(is_namespace, namespaces)):
        message = "`namespaces` lists a name that no namespace can have."
        raise StopError(error("account.invalid", "", message, "Use lower-case letters, digits and dashes."))
    key = next((key for key in ("kubeconfigFile", "kubeconfigContents") if context.job.entry.get(key)), None)
    if key is None:
        return partial(_review_service_accounts, context, namespaces)
    access = _access(context, key)
    _vet(context, key, access)
    return partial(_connect, context, access, namespaces)


def _access(context: Context, key: str) -> Access:
    text = context.file(key) if key == "kubeconfigFile" else context.text(key)
    try:
        return kubeconfig.select(load_mapping(text, key).value, context.text("context") or None)
    except KubeconfigError as problem:
        raise StopError(_bad_kubeconfig(problem)) from None
    except ClearanceError:
        remedy = "Give a whole kubeconfig. A Secret's `data` holds it in base64, encoded once only."
        message = "The kubeconfig is not a YAML mapping."
        raise StopError(error("kubernetes.kubeconfig", "", message, remedy)) from None


def _bad_kubeconfig(problem: KubeconfigError) -> Finding:
    return error("kubernetes.kubeconfig", "", problem.message, problem.remedy)


def _vet(context: Context, key: str, access: Access) -> None:
    """`Api` would run any command and read any file that the kubeconfig names."""
    if (
        access.user.get("auth-provider")
        or context.text("oAuthServiceAccount")
        or context.texts("oAuthScopes")
    ):
        message = "Not checked: the login is by `auth-provider` or `oAuthScopes`, with the pod's identity."
        raise StopError(skipped("kubernetes.login", "", message))
    if plugin := access.user.get("exec"):
        context.require_command(key, str(dig(plugin, "command")))
    for body in (access.cluster, access.user):
        for path in (str(body[name]) for name in kubeconfig.FILE_KEYS if body.get(name)):
            context.require_file(key, path)
            with suppress(OSError):
                context.obtained[path] = Path(path).read_text(errors="replace")


def _connect(context: Context, access: Access, namespaces: Sequence[str]) -> list[Finding]:
    try:
        api = Api(access, context.seconds)
    except KubeconfigError as problem:
        return [_bad_kubeconfig(problem)]

    def may_list(namespace: str) -> bool:
        try:
            listing = api.get(_POD.path(namespace) if namespace else NAMESPACE.path(), "", {"limit": 1})
        except ApiError as failure:
            if failure.cause is Cause.FORBIDDEN:
                return False
            raise
        if listing is None or "items" not in listing:
            raise ApiError(Cause.FAILED, "", "", 404 if listing is None else 200)
        return True

    try:
        verdict = _verdict(context, f"On {api.server}, the credential", may_list, namespaces)
    except ApiError as failure:
        verdict = _failure(failure, api)
    return [verdict, *_expiries(context, access)]


def _failure(failure: ApiError, api: Api) -> Finding:
    if failure.cause is Cause.FAILED:
        # The server's own words are left out, since they may vary, or repeat the credential.
        message = f"{api.server} answered {failure.status}, and not with a Kubernetes list."
        return error("kubernetes.failed", "", message, "Check the address, and the server's health.")
    is_rejected = failure.cause is Cause.REJECTED
    remedy = "Put a current token or client certificate in the kubeconfig." if is_rejected else failure.remedy
    return error(f"kubernetes.{failure.cause}", "", failure.message, remedy)


def _verdict(
    context: Context, who: str, may_list: Callable[[str], bool], namespaces: Sequence[str]
) -> Finding:
    """`may_list` is asked about pods in a namespace, or with no name about the namespaces themselves."""

    def stalled() -> bool:
        raise TimeoutError

    # The first answer says whether the server is there at all, so the others wait for it.
    first, *others = namespaces or [""]
    refused = [] if may_list(first) else [first]
    tasks = [Task(partial(may_list, name), context.seconds, stalled) for name in others]
    refused += [others[index] for index, allowed in run_tasks(tasks, _REQUESTS_AT_ONCE) if not allowed]
    what = f"pods in {', '.join(sorted(refused or namespaces))}" if namespaces else "namespaces"
    if not refused:
        return ok("kubernetes.access", "", f"{who} may list {what}.")
    remedy = "Grant that with RBAC, or set `namespaces` to those that the account may use."
    return error("kubernetes.forbidden", "", f"{who} may not list {what}.", remedy)


def _review_service_accounts(context: Context, namespaces: Sequence[str]) -> list[Finding]:
    """An access review needs no token, so none is minted for clouddriver's identity."""
    home, namespace = context.shared.home, context.job.namespace
    if not context.job.service_accounts:
        remedy = "Set `service-settings.clouddriver.kubernetes.serviceAccountName`."
        return [_not_reviewed("nothing names the ServiceAccount of clouddriver's pods", remedy)]
    if home is None or not namespace:
        return [_not_reviewed("Spinnaker's own namespace was not read")]
    findings = []
    for name in context.job.service_accounts:
        ref = SERVICE_ACCOUNT.ref(namespace, name)
        try:
            if is_object_name(name) and home().get(ref.path, str(ref)):
                may_list = partial(_is_allowed, home(), namespace, name)
                findings.append(_verdict(context, str(ref), may_list, namespaces))
            else:
                findings.append(_not_reviewed(f"{ref} does not exist yet", "Create it."))
        except ApiError as failure:
            if failure.cause is not Cause.FORBIDDEN:
                return [_failure(failure, home())]
            remedy = "Let the stack's own user get serviceaccounts and create subjectaccessreviews."
            findings.append(_not_reviewed(f"the rights of {ref} may not be reviewed", remedy))
    return findings


def _not_reviewed(reason: str, remedy: str = "") -> Finding:
    return skipped("kubernetes.service-account", "", f"Not checked: {reason}.", remedy)


def _is_allowed(api: Api, home: str, name: str, namespace: str) -> bool:
    spec = {
        "user": f"system:serviceaccount:{home}:{name}",
        "groups": ["system:serviceaccounts", f"system:serviceaccounts:{home}", "system:authenticated"],
        "resourceAttributes": {
            "verb": "list",
            "resource": (_POD if namespace else NAMESPACE).plural,
            "namespace": namespace,
        },
    }
    return dig(api.send("POST", _REVIEW.path(), "", {"spec": spec}), "status", "allowed") is True


def _expiries(context: Context, access: Access) -> Iterator[Finding]:
    user = access.user
    token = user.get("token") or context.obtained.get(str(user.get("tokenFile")), "")
    ends = {"token": token_expiry(str(token)), "client certificate": _certificate_expiry(context, access)}
    for what, end in ends.items():
        if end and end < clock.now() + EXPIRY_WARNING:
            message = f"The {what} is valid only until {clock.timestamp(end)}."
            yield warning("kubernetes.expiring", "", message, f"Put a new {what} in the kubeconfig.")


def token_expiry(token: str) -> datetime | None:
    """None unless it is a JWT that says."""
    try:
        _, claims, _ = token.strip().split(".")
        return datetime.fromtimestamp(json.loads(base64.urlsafe_b64decode(claims + "=="))["exp"], UTC)
    except (ValueError, LookupError, TypeError, OverflowError, OSError, RecursionError):
        return None


def _certificate_expiry(context: Context, access: Access) -> datetime | None:
    try:
        pem = base64.b64decode(access.user.get("client-certificate-data") or "")
        pem = pem or context.obtained.get(str(access.user.get("client-certificate")), "").encode()
        return x509.load_pem_x509_certificate(pem).not_valid_after_utc
    except (ValueError, TypeError):
        return None
