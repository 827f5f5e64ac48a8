"""Verifies a Kubernetes token as a cloud's token service does, with an independent library."""

import jwt


class TokenRefusedError(Exception):
    """`fault` is malformed, issuer, unknown-key, signature, expired or audience."""

    def __init__(self, fault):
        super().__init__(fault)
        self.fault = fault


def unverified(token):
    """The claims, by which a service finds the trust that applies."""
    try:
        return jwt.decode(token, options={"verify_signature": False})
    except jwt.InvalidTokenError:
        raise TokenRefusedError("malformed") from None


def verify(token, *, issuer, keys, audiences, algorithms=("RS256",)):
    """The claims. `keys` are JWKs, as in `read_issuer(...).keys`."""
    if unverified(token).get("iss") != issuer:
        raise TokenRefusedError("issuer")
    key_id = jwt.get_unverified_header(token).get("kid")
    if not (key := next((key for key in keys if key.get("kid") == key_id), None)):
        raise TokenRefusedError("unknown-key")
    try:
        return jwt.decode(token, jwt.PyJWK(key).key, list(algorithms), audience=list(audiences), leeway=5)
    except jwt.ExpiredSignatureError:
        raise TokenRefusedError("expired") from None
    except jwt.InvalidAudienceError:
        raise TokenRefusedError("audience") from None
    except jwt.InvalidTokenError:
        raise TokenRefusedError("signature") from None
