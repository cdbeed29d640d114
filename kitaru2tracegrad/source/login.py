"""Which server to ask, and as whom.

Importing Kitaru's client takes as long as fetching thirty sessions, so it waits until its settings
or its token renewal are needed. A URL and an API key in the environment need neither.
"""

import os
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager

import httpx

from kitaru2tracegrad.errors import CommandFailed, ServerError
from kitaru2tracegrad.source.access import public_url

# A key of Kitaru's cloud is exchanged for a token. Any other key is sent as it is.
CLOUD_KEY_PREFIX = "ZENPROKEY_"


class Login:
    """The server's URL, and credentials as either fixed `headers` or an `auth` that renews them."""

    def __init__(self, server: str | None, cleanup: AsyncExitStack) -> None:
        given_url = (server or default_url()).strip()
        if not given_url:
            raise CommandFailed(ServerError.SERVER_NOT_CONFIGURED, "no Kitaru server is configured")
        self.url = public_url(given_url)
        # A key from a file or a CI secret often ends in a line break. Kitaru prefers the token.
        token, key = (os.environ.get(f"KITARU_API_{n}", "").strip() for n in ("TOKEN", "KEY"))
        secret = token or key
        if not (secret.isascii() and secret.isprintable()):
            message = "KITARU_API_KEY or KITARU_API_TOKEN holds characters that no key has"
            raise CommandFailed(ServerError.NOT_AUTHENTICATED, message)
        self.headers: dict[str, str] = {}
        self.auth: httpx.Auth | None = None
        # What `auth` raises when it cannot renew a token.
        self.renewal_errors: tuple[type[Exception], ...] = ()
        self._why_refused = "refused the credentials"
        if secret and not secret.startswith(CLOUD_KEY_PREFIX):
            self.headers["Authorization"] = f"Bearer {secret}"
            return
        from kitaru import client as kitaru

        with reading_settings():
            store = kitaru.CredentialStore(persist=not secret)
            if secret:
                store.set_api_key(given_url, secret)
            elif store.get(given_url):
                self._why_refused = "refused the stored login, which has expired or lacks access"
            else:
                self._why_refused = "needs a login, and there is none"
            api = kitaru.KitaruAPIClient(given_url, credential_store=store, retries=0)
        tokens = kitaru.CredentialStoreTokenSource(given_url, store, api.auth)
        cleanup.push_async_callback(api.close)
        cleanup.push_async_callback(tokens.close)
        self.auth = kitaru.RenewingTokenAuth(tokens)
        self.renewal_errors = (kitaru.KitaruClientError, kitaru.ControlPlaneLoginError)

    def refused(self, status: int) -> CommandFailed:
        """The error for a request, or a renewal of the token, that was turned down."""
        message = f"{self.url} {self._why_refused} (HTTP {status})"
        return CommandFailed(ServerError.NOT_AUTHENTICATED, message)


def default_url() -> str:
    """The server that is asked without `--server`: the environment's, or the stored login's."""
    if url := os.environ.get("KITARU_API_URL"):
        return url
    from kitaru.client import get_server_url

    with reading_settings():
        return get_server_url() or ""


@contextmanager
def reading_settings() -> Iterator[None]:
    """Name any failure `server-not-configured`: libraries raise anything for a damaged setting."""
    try:
        yield
    except Exception as error:
        # The error's own text may quote a password.
        message = f"the client cannot be set up ({type(error).__name__})"
        remedy = "Check the files of `kitaru login`, the proxy variables and `SSL_CERT_FILE`."
        raise CommandFailed(ServerError.SERVER_NOT_CONFIGURED, message, remedy=remedy) from None
