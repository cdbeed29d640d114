"""One HTTP request, with its outcome sorted by kind."""

import asyncio
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import AsyncExitStack, aclosing
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urlencode

import httpx
import orjson

from kitaru2tracegrad import __version__, limits
from kitaru2tracegrad.errors import CommandFailed, ServerError
from kitaru2tracegrad.source.login import Login, reading_settings
from kitaru2tracegrad.source.memory import Claim
from kitaru2tracegrad.source.parsing import parse
from kitaru2tracegrad.wording import PROGRAM

CONNECT_TIMEOUT = 5.0
# A reply that comes more slowly than this counts as silence.
MIN_BYTES_PER_SECOND = 1024
HEADERS = {
    "User-Agent": f"{PROGRAM}/{__version__}",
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

    def __init__(self, answer: str) -> None:
        remedy = "Wait until Kitaru is back behind its gateway, then run the same command."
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
                    body = await _read(response, claim, deadline, timeout)
        except (httpx.RequestError, OSError) as error:
            raise self._transport_failure(error) from None
        except self._login.renewal_errors as error:
            if _may_pass(status := getattr(error, "status_code", 0)):
                raise PassingServerError(f"the login got HTTP {status}", status) from None
            message = f"the login to {self.url} has expired, and could not be renewed"
            raise CommandFailed(ServerError.NOT_AUTHENTICATED, message) from None
        finally:
            self._idle.append(http)
        if response.status_code != 200 or "json" not in response.headers.get("Content-Type", ""):
            raise self._status_failure(response, path, body)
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

    def _status_failure(self, response: httpx.Response, path: str, body: bytearray) -> Exception:
        status = response.status_code
        credential = response.request.headers.get("Authorization", "").rpartition(" ")[2]
        if status in (401, 403):
            return self._login.refused(status, credential)
        detail = _detail(body)
        answer = f"HTTP {status}"
        if detail and isinstance(detail, str):
            answer += f" ({self._login.scrub(detail, credential)})"
        if _may_pass(status):
            return PassingServerError(f"it answered {answer}", status, _retry_after(response))
        # Kitaru's own 404 names what it lacks.
        if status < 400 or detail in (None, "Not Found") or path == "/info":
            return ForeignReply(answer)
        return ServerRefusal(status, f"{self.url} answered {answer} to GET {path}")


async def _read(
    response: httpx.Response, claim: Claim, deadline: asyncio.Timeout, timeout: float
) -> bytearray:
    declared = response.headers.get("Content-Length", "")
    if declared.isdecimal() and claim.size + float(declared) > limits.SESSION_BYTES:
        raise Oversized("bytes", limits.SESSION_BYTES)
    body, size_at_deadline = bytearray(), 0
    async for chunk in response.aiter_bytes():
        claim.resize(claim.size + len(chunk))
        if claim.size > limits.SESSION_BYTES:
            raise Oversized("bytes", limits.SESSION_BYTES)
        body += chunk
        if claim.must_wait:
            deadline.reschedule(None)
            await claim.take_turn()
        if not deadline.when() or len(body) - size_at_deadline >= MIN_BYTES_PER_SECOND * timeout:
            deadline.reschedule(asyncio.get_running_loop().time() + timeout)
            size_at_deadline = len(body)
    return body


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _may_pass(status: int) -> bool:
    return status in (408, 413, 429) or status >= 500


def _detail(body: bytearray) -> object:
    try:
        return orjson.loads(body)["detail"]
    except (orjson.JSONDecodeError, KeyError, TypeError):
        return None


def _retry_after(response: httpx.Response) -> float:
    header = response.headers.get("Retry-After", "0")
    try:
        if header[:1].isdigit():
            return float(header)
        return max(0, parsedate_to_datetime(header).timestamp() - time.time())
    except ValueError:
        return 0
