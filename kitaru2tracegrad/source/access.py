"""How to reach the server. Reusing a snapshot needs this too, so it imports nothing slow."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from kitaru2tracegrad.errors import CommandFailed, ServerError


@dataclass(frozen=True)
class Access:
    """How to reach the server. None leaves the choice to Kitaru's settings, or to us."""

    server: str | None = None
    request_timeout: float | None = None
    jobs: int | None = None


def public_url(url: str) -> str:
    """The URL without anything that could be a credential."""
    try:
        parts = urlsplit(url.strip())
        # An unescaped "/", "?" or "#" in a password would move the rest of it out of the netloc.
        is_plain = "@" not in parts.path + parts.query + parts.fragment and parts.port != 0
        if parts.scheme in ("http", "https") and parts.hostname and is_plain:
            return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
    except ValueError:
        pass
    raise CommandFailed(
        ServerError.SERVER_NOT_CONFIGURED,
        "the server URL is not of the form https://HOST[:PORT]",
        remedy="Correct `--server` or `KITARU_API_URL`, or run `kitaru login URL`.",
    )
