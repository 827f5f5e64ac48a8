"""URLs that accounts name, which may have a login in them."""

from urllib.parse import urlsplit

ENCODE_LOGIN = "Correct it. In a login before `@`, write `/`, `?` and `#` as %2F, %3F and %23."


def host_of(url: str) -> str | None:
    """The host and port of an HTTP URL. None if it is malformed, as when a password passes for the port."""
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return None
    is_login_cut = "@" in parts.path + parts.query + parts.fragment
    return parts.netloc.rpartition("@")[2] if is_valid and not is_login_cut else None
