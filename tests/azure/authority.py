"""A loopback stand-in for Entra ID, over real TLS."""

import uuid
from contextlib import contextmanager

import jwt

from tests.azure.scene import TENANT
from tests.support.servers import Reply, serve


def refusal(code, status=401, echo=""):
    description = f"AADSTS{code}: Something about {echo}. Trace ID: {uuid.uuid4()}"
    return Reply(status, {"error": "invalid_client", "error_description": description, "error_codes": [code]})


@contextmanager
def authority(folder, applications):
    """`applications` maps a client id to the passwords and public keys that it has."""

    def answer(request):
        base = f"{server.url}/{TENANT}"
        if not request.path.startswith(f"/{TENANT}/"):
            return refusal(90002, 400)
        if request.path.endswith("/v2.0/.well-known/openid-configuration"):
            endpoints = {
                f"{name}_endpoint": f"{base}/oauth2/v2.0/{name}" for name in ("token", "authorization")
            }
            return Reply(body=endpoints | {"issuer": f"{base}/v2.0"})
        return server.reply or _token(request.form, applications, server.url + request.path)

    with serve(answer, tls=True) as server:
        (folder / "entra-ca.pem").write_text(server.ca_pem)
        server.ca_file = str(folder / "entra-ca.pem")
        server.applications, server.reply = applications, None
        yield server


def _token(form, applications, endpoint):
    if (proofs := applications.get(form["client_id"])) is None:
        return refusal(700016, 400)
    if "client_assertion" in form:
        if not any(_is_signed_by(form["client_assertion"], key, endpoint) for key in proofs):
            return refusal(700027)
    elif form["client_secret"] not in proofs:
        return refusal(7000215, echo=form["client_secret"])
    return Reply(body={"token_type": "Bearer", "expires_in": 3599, "access_token": "a-token"})


def _is_signed_by(assertion, key, endpoint):
    try:
        return bool(jwt.decode(assertion, key, ["RS256"], audience=endpoint))
    except jwt.InvalidTokenError:
        return False
