"""Which server to ask, and as whom.

Importing Kitaru's client takes as long as fetching thirty sessions, so it waits until its settings
or its token renewal are needed. A URL and an API key in the environment need neither.
"""

import os
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from urllib.parse import unquote, urlsplit

import httpx

from kitaru2tracegrad.errors import CommandFailed, ServerError
from kitaru2tracegrad.source.access import public_url

# Such a key is exchanged for a token. Any other is sent as it is.
CONTROL_PLANE_KEY_PREFIX = "ZENPROKEY_"


class Login:
    def __init__(self, server: str | None, cleanup: AsyncExitStack) -> None:
        self._given_url = (server or os.environ.get("KITARU_API_URL") or _stored_url()).strip()
        if not self._given_url:
            raise CommandFailed(ServerError.SERVER_NOT_CONFIGURED, "no Kitaru server is configured")
        self.url = public_url(self._given_url)
        # A key from a file or a CI secret often ends in a line break. Kitaru prefers the token.
        token, key = (os.environ.get(f"KITARU_API_{n}", "").strip() for n in ("TOKEN", "KEY"))
        self._secret = token or key
        if not (self._secret.isascii() and self._secret.isprintable()):
            message = "KITARU_API_KEY or KITARU_API_TOKEN holds characters that no key has"
            raise CommandFailed(ServerError.NOT_AUTHENTICATED, message)
        self.headers: dict[str, str] = {}
        self.auth: httpx.Auth | None = None
        # What `auth` raises when it cannot renew a token.
        self.renewal_errors: tuple[type[Exception], ...] = ()
        if self._secret and not self._secret.startswith(CONTROL_PLANE_KEY_PREFIX):
            self.headers["Authorization"] = f"Bearer {self._secret}"
            return
        from kitaru.client import KitaruAPIClient, KitaruClientError

        with reading_settings():
            kitaru = KitaruAPIClient(self._given_url, self._secret or None, retries=0)
        cleanup.push_async_callback(kitaru.close)
        self.auth = kitaru._auth
        self.renewal_errors = (KitaruClientError,)

    def refused(self, status: int, credential: str) -> CommandFailed:
        """`credential` is what the request carried. Kitaru sends none once a token has expired."""
        remedy = ""
        if self._secret or (credential and status == 403):
            message = f"{self.url} refused the credentials"
        elif self._is_stored():
            message = f"the login to {self.url} has expired"
            message += " or was revoked" if credential else ""
            remedy = "Run `kitaru login URL` again. In a scheduled job, set `KITARU_API_KEY`."
        else:
            message = f"{self.url} needs a login, and there is none"
        message += f" (HTTP {status})"
        return CommandFailed(ServerError.NOT_AUTHENTICATED, message, remedy=remedy)

    def scrub(self, text: object, credential: str = "") -> str:
        scrubbed = str(text)
        password = urlsplit(self._given_url).password or ""
        for secret in filter(None, [self._secret, password, unquote(password), credential]):
            scrubbed = scrubbed.replace(secret, "***")
        return scrubbed[:200]

    def _is_stored(self) -> bool:
        from kitaru.client import CredentialStore

        with reading_settings():
            return CredentialStore().get(self._given_url) is not None


def _stored_url() -> str:
    from kitaru.client import get_server_url

    with reading_settings():
        return get_server_url() or ""


@contextmanager
def reading_settings() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except Exception as error:
        # Kitaru raises anything for a damaged file. The error's text may quote a password.
        message = f"the client cannot be set up ({type(error).__name__})"
        remedy = (
            "Check the files that `kitaru login` wrote, the proxy variables and `SSL_CERT_FILE`."
        )
        raise CommandFailed(ServerError.SERVER_NOT_CONFIGURED, message, remedy=remedy) from None
