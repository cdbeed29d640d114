"""One HTTP request, with its outcome sorted by kind."""

import asyncio
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import AsyncExitStack, aclosing, suppress
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlencode

import httpx
import orjson

from kitaru2tracegrad import __version__, limits
from kitaru2tracegrad.errors import CommandFailed, ServerError
from kitaru2tracegrad.phrases import PROGRAM
from kitaru2tracegrad.source.login import Login, reading_settings
from kitaru2tracegrad.source.memory import Claim
from kitaru2tracegrad.source.parsing import parse

CONNECT_TIMEOUT = 5.0
# A reply that comes more slowly than this counts as silence.
MIN_BYTES_PER_SECOND = 1024
# Kitaru thinks before it sends the headers, so the body gets only this share of the time-out.
BODY_SHARE = 1 / 3
MAX_ERROR_BYTES = 64 * 1024
HEADERS = {
    "User-Agent": f"{PROGRAM}/{__version__}",
    # A compressed piece would swell before it could be counted against the bound on memory.
    "Accept-Encoding": "identity",
    "Cache-Control": "no-cache, no-store",
    # A replica that lags would serve old nodes under a new `updated` stamp.
    "Prefer": "consistency=strong",
}


class PassingServerError(Exception):
    """A failure that may pass. `status` is None where no whole reply arrived."""

    def __init__(self, what: str, status: int | None = None, retry_after: float = 0) -> None:
        super().__init__(what)
        self.status = status
        self.retry_after = retry_after
        self.error = ServerError.SERVER_ERROR if status else ServerError.SERVER_UNREACHABLE
        self.remedy = ""

    @property
    def is_rate_limit(self) -> bool:
        return self.status == 429

    @property
    def may_be_the_content(self) -> bool:
        """Whether a smaller page, or another session, might fare better."""
        return not (self.is_rate_limit or isinstance(self, WrongReply))


class WrongReply(PassingServerError):
    """A whole reply that does not answer the request. Neither its size nor a session is why."""

    def __init__(
        self, what: str, remedy: str = "", error: ServerError = ServerError.SERVER_ERROR
    ) -> None:
        super().__init__(what, 200)
        self.error = error
        self.remedy = remedy


class ForeignReply(WrongReply):
    """Something else answered in Kitaru's place, such as a maintenance page."""

    def __init__(self, answer: str, remedy: str = "") -> None:
        remedy = (
            remedy or "Wait until Kitaru is back behind its gateway, then run the same command."
        )
        super().__init__(f"its reply is not Kitaru's: {answer}", remedy)


class ServerRefusal(CommandFailed):
    """A status of Kitaru's own that no retry will change."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(ServerError.SERVER_ERROR, message)
        self.status = status


class Oversized(Exception):
    """A reply past the limit on bytes or nesting."""

    def __init__(self, what: str, limit: int) -> None:
        super().__init__(what)
        self.detail = {"problem": f"the session has too many {what}", "limit": limit}


class Client:
    def __init__(self, server: str | None, cleanup: AsyncExitStack) -> None:
        self._login = Login(server, cleanup)
        self.url = self._login.url
        self._cleanup = cleanup
        with reading_settings():
            # Loading the certificates is slow. A context without any trusts nobody.
            self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
            if self.url.startswith("https:"):
                self._tls = httpx.create_ssl_context()
        # Each has one connection, as httpx's pool polls all of its sockets on every request.
        self._idle: list[httpx.AsyncClient] = []

    async def get(self, path: str, params: Mapping[str, Any], timeout: float, claim: Claim) -> Any:
        """Return the parsed reply, whose bytes are added to `claim`."""
        url = f"{self.url}/api/v1{path}?{urlencode(params)}".removesuffix("?")
        http = self._idle.pop() if self._idle else self._open()
        try:
            async with asyncio.timeout(timeout) as deadline:
                request = http.build_request("GET", url)
                async with aclosing(await http.send(request, stream=True)) as response:
                    if response.status_code != 200 or "json" not in _media_type(response):
                        raise self._status_failure(response, path, await _detail(response))
                    body = await _read(response, claim, deadline, BODY_SHARE * timeout)
        except (httpx.RequestError, OSError) as error:
            raise self._transport_failure(error) from None
        except self._login.renewal_errors as error:
            if _may_pass(status := getattr(error, "status_code", 0)):
                raise PassingServerError(f"the login got HTTP {status}", status) from None
            message = f"the login to {self.url} has expired, and could not be renewed"
            raise CommandFailed(ServerError.NOT_AUTHENTICATED, message) from None
        finally:
            self._idle.append(http)
        try:
            return parse(body)
        except RecursionError:
            raise Oversized("levels of nesting", limits.JSON_DEPTH) from None
        except ValueError:
            raise PassingServerError("its reply was cut short or is not JSON", 200) from None

    def _open(self) -> httpx.AsyncClient:
        with reading_settings():
            http = httpx.AsyncClient(
                auth=self._login.auth,
                headers=HEADERS | self._login.headers,
                verify=self._tls,
                event_hooks={"response": [_forget_location]},
                timeout=httpx.Timeout(None, connect=CONNECT_TIMEOUT),
            )
        self._cleanup.push_async_callback(http.aclose)
        return http

    def _transport_failure(self, error: Exception) -> Exception:
        for cause in _causes(error):
            if isinstance(cause, MemoryError):
                return cause
            if isinstance(cause, ssl.SSLCertVerificationError):
                return CommandFailed(
                    ServerError.SERVER_UNREACHABLE,
                    f"the certificate of {self.url} is not trusted: {cause.verify_message}",
                    remedy="Set `SSL_CERT_FILE` to the PEM file of the authority that signed it, "
                    "and check that it is in date and names this host.",
                )
        if isinstance(error, httpx.TimeoutException | TimeoutError):
            return PassingServerError("it timed out")
        if isinstance(error, httpx.ConnectError):
            return PassingServerError(f"it cannot be connected to ({self._login.scrub(error)})")
        return PassingServerError(f"the connection broke ({type(error).__name__})")

    def _status_failure(self, response: httpx.Response, path: str, detail: object) -> Exception:
        status = response.status_code
        credential = response.request.headers.get("Authorization", "").rpartition(" ")[2]
        if status == 403 and _media_type(response) == "text/html":
            remedy = "Have the gateway or firewall in front of Kitaru let this machine through."
            return ForeignReply("HTTP 403", remedy)
        if status in (401, 403):
            return self._login.refused(status, credential)
        answer = f"HTTP {status}"
        if detail and isinstance(detail, str):
            answer += f" ({self._login.scrub(detail, credential)})"
        if _may_pass(status):
            return PassingServerError(f"it answered {answer}", status, _retry_after(response))
        # Kitaru's own 404 names what it lacks. A 422 is its own even on a gateway's error page.
        is_kitarus = status == 422 or (status >= 400 and detail not in (None, "Not Found"))
        if not is_kitarus or path == "/info":
            return ForeignReply(answer)
        return ServerRefusal(status, f"{self.url} answered {answer} to GET {path}")


async def _forget_location(response: httpx.Response) -> None:
    """httpx parses a redirect that it does not follow, and raises anything for an odd one."""
    if response.is_redirect:
        response.headers.pop("Location", None)


def _media_type(response: httpx.Response) -> str:
    return str(response.headers.get("Content-Type", "")).partition(";")[0].strip().lower()


def _declares_more_than(response: httpx.Response, size: int) -> bool:
    declared = response.headers.get("Content-Length", "")
    return bool(declared.isdecimal() and float(declared) > size)


async def _read(
    response: httpx.Response, claim: Claim, deadline: asyncio.Timeout, timeout: float
) -> bytearray:
    if _declares_more_than(response, limits.SESSION_BYTES - claim.size):
        raise Oversized("bytes", limits.SESSION_BYTES)
    body, size_at_deadline, loop = bytearray(), 0, asyncio.get_running_loop()
    deadline.reschedule(loop.time() + timeout)
    async for chunk in response.aiter_bytes():
        claim.resize(claim.size + len(chunk))
        if claim.size > limits.SESSION_BYTES:
            raise Oversized("bytes", limits.SESSION_BYTES)
        body += chunk
        if claim.must_wait:
            deadline.reschedule(None)
            await claim.take_turn()
        if not deadline.when() or len(body) - size_at_deadline >= MIN_BYTES_PER_SECOND * timeout:
            deadline.reschedule(loop.time() + timeout)
            size_at_deadline = len(body)
    return body


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _may_pass(status: int) -> bool:
    return status in (408, 413, 429) or status >= 500


async def _detail(response: httpx.Response) -> object:
    """What an error of Kitaru's says. Its body is `{"detail": ...}` and no more."""
    if _media_type(response) != "application/json" or _declares_more_than(
        response, MAX_ERROR_BYTES
    ):
        return None
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > MAX_ERROR_BYTES:
            return None
    with suppress(orjson.JSONDecodeError):
        match orjson.loads(body):
            case {"detail": detail, **rest} if not rest:
                return detail
    return None


def _retry_after(response: httpx.Response) -> float:
    header = response.headers.get("Retry-After", "0")
    try:
        if header[:1].isdigit():
            return float(header)
        return max(0, parsedate_to_datetime(header).timestamp() - time.time())
    except (ValueError, OverflowError):
        return 0
