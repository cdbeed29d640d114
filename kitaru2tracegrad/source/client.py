"""One HTTP request: its JSON, or the kind of failure that it met."""

import asyncio
import os
import re
import ssl
import time
from contextlib import AsyncExitStack, aclosing, suppress
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urljoin, urlsplit
from urllib.request import proxy_bypass

import httpx

from kitaru2tracegrad import __version__, limits
from kitaru2tracegrad.errors import CommandFailed, ServerError
from kitaru2tracegrad.phrases import PROGRAM
from kitaru2tracegrad.source.access import public_url
from kitaru2tracegrad.source.failures import PassingFailure, ServerRefusal, not_kitarus, too_many
from kitaru2tracegrad.source.login import Login, reading_settings
from kitaru2tracegrad.source.pacing import Slot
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


class Client:
    """Sends GET requests to Kitaru's API, each once."""

    def __init__(self, server: str | None, cleanup: AsyncExitStack) -> None:
        self._login = Login(server, cleanup)
        self.url = self._login.url
        self._cleanup = cleanup
        # Loading the certificates is slow. A context without any trusts nobody.
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if self.url.startswith("https:"):
            with reading_settings():
                self._tls = httpx.create_ssl_context()
        # Each has one connection, as httpx's pool polls all of its sockets on every request.
        self._idle: list[httpx.AsyncClient] = []

    async def get(self, path: str, query: str, timeout: float, slot: Slot) -> Any:
        """Return the parsed reply, whose bytes are counted in `slot`."""
        url = f"{self.url}/api/v1{path}?{query}".removesuffix("?")
        http = self._idle.pop() if self._idle else self._open()
        try:
            async with asyncio.timeout(timeout) as deadline:
                request = http.build_request("GET", url)
                async with aclosing(await http.send(request, stream=True)) as response:
                    if response.status_code != 200 or "json" not in _media_type(response):
                        raise await self._status_failure(response, path)
                    body = await _read(response, slot, deadline, BODY_SHARE * timeout)
        except (httpx.RequestError, OSError) as error:
            raise self._transport_failure(error) from None
        except self._login.renewal_errors as error:
            if _may_pass(status := getattr(error, "status_code", 401)):
                raise PassingFailure(f"the login got HTTP {status}", status) from None
            raise self._login.refused(status) from None
        finally:
            self._idle.append(http)
        return parse(body)

    def proxy_variable(self) -> str | None:
        """The name of the environment variable that sends our requests through a proxy, if any."""
        url = urlsplit(self.url)
        names = (f"{url.scheme}_proxy", f"{url.scheme.upper()}_PROXY", "all_proxy", "ALL_PROXY")
        return None if proxy_bypass(url.netloc) else next(filter(os.environ.get, names), None)

    def _open(self) -> httpx.AsyncClient:
        with reading_settings():
            http = httpx.AsyncClient(
                auth=self._login.auth,
                headers=HEADERS | self._login.headers,
                verify=self._tls,
                event_hooks={"response": [_refuse_redirect]},
                timeout=httpx.Timeout(None, connect=CONNECT_TIMEOUT),
            )
        self._cleanup.push_async_callback(http.aclose)
        return http

    def _transport_failure(self, error: Exception) -> Exception:
        """What it means that no whole reply came. httpx wraps the cause in errors of its own."""
        cause: BaseException | None = error
        while cause:
            if isinstance(cause, MemoryError):
                return cause
            if isinstance(cause, ssl.SSLCertVerificationError):
                message = f"the certificate of {self.url} is not trusted: {cause.verify_message}"
                remedy = "Set `SSL_CERT_FILE` to the PEM file of the authority that signed it."
                return CommandFailed(ServerError.SERVER_UNREACHABLE, message, remedy=remedy)
            cause = cause.__cause__ or cause.__context__
        what = f"the connection broke ({type(error).__name__})"
        if isinstance(error, httpx.TimeoutException | TimeoutError):
            what = "it timed out"
        elif isinstance(error, httpx.ConnectError):
            what = f"it cannot be connected to ({error})"
        elif isinstance(error, httpx.ProxyError) and str(error)[:3].isdigit():
            what = f"the proxy answered HTTP {str(error)[:3]}"
        return PassingFailure(what, error=ServerError.SERVER_UNREACHABLE)

    async def _status_failure(self, response: httpx.Response, path: str) -> Exception:
        """What it means that the reply is not JSON with the status 200."""
        status = response.status_code
        if status == 403 and _media_type(response) == "text/html":
            remedy = "Have the gateway or firewall in front of Kitaru let this machine through."
            return not_kitarus("HTTP 403", remedy)
        if status in (401, 403):
            return self._login.refused(status)
        if _may_pass(status):
            pause = _retry_after(response)
            asked = f", and asked for a pause of {pause:,.0f} s" if pause else ""
            return PassingFailure(f"it answered HTTP {status}{asked}", status, retry_after=pause)
        # Kitaru never refuses `/info`, and answers a listing of nothing with an empty page. A 422
        # is its own even where a gateway has put an error page in place of the body.
        is_unlike_kitaru = path == "/info" or (status == 404 and "size" in response.url.params)
        if is_unlike_kitaru or not (await _is_kitarus_error(response) or status == 422):
            return not_kitarus(f"HTTP {status}")
        message = f"{self.url} answered HTTP {status} to GET {path}"
        return ServerRefusal(message, PassingFailure(message, status))


async def _refuse_redirect(response: httpx.Response) -> None:
    """Fail on a redirect, before httpx parses it and raises anything for an odd one."""
    if response.has_redirect_location:
        target = "another address"
        with suppress(CommandFailed, ValueError):
            # What follows the path is often a token.
            place = re.split("[?#;]", response.headers["Location"])[0]
            target = public_url(urljoin(str(response.url), place))
        raise not_kitarus(f"HTTP {response.status_code}, a redirect to {target}")


async def _read(
    response: httpx.Response, slot: Slot, deadline: asyncio.Timeout, timeout: float
) -> bytearray:
    """Read a body of any length, so long as enough of it comes within each `timeout`."""
    declared = response.headers.get("Content-Length", "")
    if declared.isdecimal() and slot.size + float(declared) > limits.SESSION_BYTES:
        raise too_many("bytes", limits.SESSION_BYTES)
    body, size_at_deadline, loop = bytearray(), 0, asyncio.get_running_loop()
    deadline.reschedule(loop.time() + timeout)
    async for chunk in response.aiter_bytes():
        slot.size += len(chunk)
        if slot.size > limits.SESSION_BYTES:
            raise too_many("bytes", limits.SESSION_BYTES)
        body += chunk
        if slot.must_wait:
            deadline.reschedule(None)  # This wait is not the server's fault.
            await slot.take_turn()
        if not deadline.when() or len(body) - size_at_deadline >= MIN_BYTES_PER_SECOND * timeout:
            deadline.reschedule(loop.time() + timeout)
            size_at_deadline = len(body)
    return body


def _media_type(response: httpx.Response) -> str:
    return str(response.headers.get("Content-Type", "")).partition(";")[0].strip().lower()


def _may_pass(status: int) -> bool:
    return status in (408, 413, 429) or status >= 500


async def _is_kitarus_error(response: httpx.Response) -> bool:
    """Whether the body is `{"detail": ...}` and no more. A bare "Not Found" is any gateway's."""
    if response.is_error and _media_type(response) == "application/json":
        with suppress(PassingFailure):
            match parse(await anext(response.aiter_bytes(MAX_ERROR_BYTES), b"")):
                case {"detail": detail, **rest}:
                    return not rest and detail not in (None, "Not Found")
    return False


def _retry_after(response: httpx.Response) -> float:
    """The seconds that the server asks us to wait, which it gives as a number or a date."""
    header = response.headers.get("Retry-After", "0")
    with suppress(ValueError, OverflowError):
        if header[:1].isdigit():
            return float(header)
        return max(0, parsedate_to_datetime(header).timestamp() - time.time())
    return 0
