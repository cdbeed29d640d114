"""The ways in which a request fails, sorted by what is worth doing next."""

from dataclasses import dataclass

from kitaru2tracegrad.errors import CommandFailed, ServerError
from kitaru2tracegrad.reasons import Drop, SourceReason

GATEWAY_REMEDY = (
    "Give Kitaru's own URL, without `/api/v1` or a login page before it. "
    "If the URL is right, wait until Kitaru is back behind its gateway."
)


@dataclass(eq=False)
class PassingFailure(Exception):
    """A failure that another try may mend. `what` completes "gave up on the server: ...".

    `error` and `remedy` are for when it does not pass. `drop` is set where a reply came, but cannot
    be read: it is what becomes of a session whose nodes are always so.
    """

    what: str
    status: int = 0
    error: ServerError = ServerError.SERVER_ERROR
    remedy: str = ""
    retry_after: float = 0
    drop: Drop | None = None


class WrongReply(PassingFailure):
    """A whole reply that does not answer the request. Neither its size nor a session is why."""


class ServerRefusal(CommandFailed):
    """A request that Kitaru refused, or that failed for too long. `status` is of its last try."""

    def __init__(self, message: str, last: PassingFailure) -> None:
        super().__init__(last.error, message, remedy=last.remedy)
        self.status = last.status


def not_kitarus(answer: str, remedy: str = GATEWAY_REMEDY) -> WrongReply:
    """Something else answered in Kitaru's place, such as a maintenance page."""
    return WrongReply(f"its reply is not Kitaru's: {answer}", remedy=remedy)


def too_many(things: str, limit: int) -> PassingFailure:
    """A reply, or the replies for one session, went past one of our limits."""
    detail = {"problem": f"the session has too many {things}", "limit": limit}
    drop = Drop(SourceReason.TOO_LARGE, detail)
    return PassingFailure(f"its reply has too many {things}", drop=drop)
