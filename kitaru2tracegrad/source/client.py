"""One HTTP request through Kitaru's own client and login, with its outcome sorted by kind."""

import asyncio
import json
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import AsyncExitStack, contextmanager
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import unquote, urlencode, urlsplit

import httpx
import orjson
from kitaru.client import KitaruAPIClient, get_server_url
from kitaru.client.exceptions import APIError, KitaruClientError

from kitaru2tracegrad import limits
from kitaru2tracegrad.errors import (
    CommandFailed,
    ServerError,
)
from kitaru2tracegrad.source.access import public_url

CONNECT_TIMEOUT = 5.0
# Replies past this size are read one at a time, so that memory doesn't grow with `--jobs`.
LARGE_REPLY_BYTES = 4 * limits.MEBIBYTE
# A replica that lags would serve old nodes under a new `updated` stamp. Older servers ignore this.
HEADERS = {"Prefer": "consistency=strong"}


class PassingServerError(Exception):
    """A failure that may pass. `status` is None where no whole reply arrived."""

    def __init__(self, what: str, status: int | None = None, retry_after: float = 0) -> None:
        super().__init__(what)
        self.status = status
        self.retry_after = retry_after


class ServerRefusal(CommandFailed):
    """A status that no retry will change."""

    def __init__(self, status: int, message: str, remedy: str = "") -> None:
        super().__init__(ServerError.SERVER_ERROR, message, remedy=remedy)
        self.status = status


class Oversized(Exception):
    """A reply past the limit on bytes or nesting."""

    def __init__(self, what: str, limit: int) -> None:
        super().__init__(what)
        self.detail = {"problem": f"the session has too many {what}", "limit": limit}


class Client:
    def __init__(self, server: str | None, pool_size: int) -> None:
        with _reading_settings():
            url = (server or os.environ.get("KITARU_API_URL") or get_server_url() or "").strip()
        if not url:
            raise CommandFailed(ServerError.SERVER_NOT_CONFIGURED, "no Kitaru server is configured")
        self.url = public_url(url)
        # A key from a file or a CI secret often ends in a line break. Kitaru prefers the token.
        token, key = (os.environ.get(f"KITARU_API_{n}", "").strip() for n in ("TOKEN", "KEY"))
        secret = token or key
        if not (secret.isascii() and secret.isprintable()):
            message = "KITARU_API_KEY or KITARU_API_TOKEN holds characters that no key has"
            raise CommandFailed(ServerError.NOT_AUTHENTICATED, message)
        password = urlsplit(url).password or ""
        self._secrets = [secret, password, unquote(password)]
        with _reading_settings():
            self._kitaru = KitaruAPIClient(url, secret or None, retries=0, pool_size=pool_size)
        self._large_reply = asyncio.Lock()

    async def aclose(self) -> None:
        await self._kitaru.close()

    async def get(
        self, path: str, params: Mapping[str, Any], timeout: float, max_bytes: int
    ) -> tuple[Any, int]:
        """Return the parsed reply and its size in bytes."""
        # The public `request()` reads any size of body, and its errors hide `Retry-After`.
        stream = self._kitaru._http.stream(
            "GET",
            # Given whole, as httpx would parse a base, a path and parameters one by one.
            f"{self.url}/api/v1{path}?{urlencode(params)}".removesuffix("?"),
            headers=HEADERS,
            auth=self._kitaru._auth,
            timeout=httpx.Timeout(timeout, connect=min(timeout, CONNECT_TIMEOUT)),
        )
        try:
            # httpx times each read, so a reply that trickles needs a limit of its own.
            async with asyncio.timeout(20 * timeout), stream as response:
                body = await self._read(response, max_bytes)
        except (httpx.TimeoutException, TimeoutError):
            raise PassingServerError("it timed out") from None
        except httpx.ConnectError as error:
            raise PassingServerError(f"it cannot be connected to ({self._scrub(error)})") from None
        except (httpx.RequestError, OSError) as error:
            raise PassingServerError(f"the connection broke ({type(error).__name__})") from None
        except KitaruClientError as error:  # From renewing a token.
            if isinstance(error, APIError) and _may_pass(error.status_code):
                raise PassingServerError(
                    f"the login got HTTP {error.status_code}", error.status_code
                ) from None
            message = f"the login to {self.url} could not be renewed"
            raise CommandFailed(ServerError.NOT_AUTHENTICATED, message) from None
        self._check(response, path, body)
        return _parse(body), len(body)

    async def _read(self, response: httpx.Response, max_bytes: int) -> bytearray:
        body = bytearray()
        async with AsyncExitStack() as turn:
            declared = response.headers.get("Content-Length", "")
            if declared.isdigit() and int(declared) > max_bytes:
                raise Oversized("bytes", limits.SESSION_BYTES)
            async for chunk in response.aiter_bytes():
                if len(body) <= LARGE_REPLY_BYTES < len(body) + len(chunk):
                    await turn.enter_async_context(self._large_reply)
                body += chunk
                if len(body) > max_bytes:
                    raise Oversized("bytes", limits.SESSION_BYTES)
        return body

    def _check(self, response: httpx.Response, path: str, body: bytearray) -> None:
        status = response.status_code
        is_json = "json" in response.headers.get("Content-Type", "")
        if status == 200 and is_json:
            return
        credential = response.request.headers.get("Authorization", "").rpartition(" ")[2]
        if status in (401, 403):
            what = "refused the credentials" if credential else "needs a login, and there is none"
            raise CommandFailed(ServerError.NOT_AUTHENTICATED, f"{self.url} {what} (HTTP {status})")
        said = self._scrub(_detail(body), credential) if is_json else ""
        answer = f"HTTP {status}" + (f" ({said})" if said else "")
        if _may_pass(status):
            raise PassingServerError(f"it answered {answer}", status, _retry_after(response))
        if is_json and path != "/info":
            raise ServerRefusal(status, f"{self.url} answered {answer} to GET {path}")
        message = f"the reply of {self.url} to GET {path} is not Kitaru's: {answer}"
        raise ServerRefusal(
            0,
            message,
            "Give the Kitaru server's own URL, without `/api/v1` or a login page before it.",
        )

    def _scrub(self, text: object, *more_secrets: str) -> str:
        scrubbed = str(text)
        for secret in filter(None, [*self._secrets, *more_secrets]):
            scrubbed = scrubbed.replace(secret, "***")
        return scrubbed[:200]


@contextmanager
def _reading_settings() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # Kitaru raises anything for a damaged file. The error's text may quote a password.
        message = f"Kitaru's client cannot be set up ({type(error).__name__})"
        remedy = (
            "Check the files that `kitaru login` wrote, and the proxy and certificate variables."
        )
        raise CommandFailed(ServerError.SERVER_NOT_CONFIGURED, message, remedy=remedy) from None


def _may_pass(status: int) -> bool:
    return status in (408, 413, 429) or status >= 500


def _detail(body: bytearray) -> str:
    try:
        detail = orjson.loads(body)["detail"]
    except (orjson.JSONDecodeError, KeyError, TypeError):
        return ""
    return detail if isinstance(detail, str) else ""


def _retry_after(response: httpx.Response) -> float:
    header = response.headers.get("Retry-After", "0")
    try:
        if header[:1].isdigit():
            return float(header)
        return max(0, parsedate_to_datetime(header).timestamp() - time.time())
    except ValueError:
        return 0


def _parse(body: bytearray) -> Any:
    try:
        return orjson.loads(body)
    except orjson.JSONDecodeError as error:
        if "depth" in error.msg or "recursion" in error.msg:
            raise Oversized("levels of nesting", limits.JSON_DEPTH) from None
    # orjson refuses lone surrogates, NaN and huge integers, which one session's tool may hold.
    try:
        return json.loads(body, parse_int=lambda text: int(text) if len(text) < 21 else float(text))
    except RecursionError:
        raise Oversized("levels of nesting", limits.JSON_DEPTH) from None
    except ValueError:
        raise PassingServerError("its reply was cut short or is not JSON", 200) from None
