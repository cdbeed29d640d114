"""What the user asks for."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from kitaru2tracegrad.errors import Failure, Fault
from kitaru2tracegrad.mapping.reading import TurnRule
from kitaru2tracegrad.tracegrad import Strict


class Selection(Strict):
    """The flags that decide a snapshot's content. `prompt` is as `prompt_label` gives it."""

    cohort: str
    evaluation: str
    agent: str | None = None
    evaluator: str | None = None
    prompt: str | None = None
    limit: int | None = None
    multi_turn: TurnRule = "collapse"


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
    raise Failure(
        Fault.SERVER_NOT_CONFIGURED,
        "the server URL is not of the form https://HOST[:PORT]",
        remedy="Correct `--server` or `KITARU_API_URL`, or run `kitaru login URL`.",
    )
