"""JSON requests to one server, which wait out rate limits and keep credentials to that server."""

import json
import os
import time
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any
from urllib.parse import urlsplit

import requests

from groundset.errors import GroundsetError
from groundset.waiting import backoff, retry_after, seconds_until

TRIES = 6
TIMEOUT = 60

_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_RATE_LIMIT_PREFIXES = ("X-RateLimit", "RateLimit", "X-Rate-Limit")  # Mastodon, Bluesky, X
_SHORTEST_TOKEN = 16  # anything shorter could be an ordinary word of a post


class ApiError(GroundsetError):
    def __init__(self, message: str, status: int, code: str | None) -> None:
        super().__init__(message)
        self.status = status
        self.code = code  # the service's own name for the error, if it sent one


class Api:
    def __init__(self, server: str, notify: Callable[[str], None]) -> None:
        self.server = _server_url(server)
        self._notify = notify
        self._token: str | None = None
        self._secrets: list[str] = []
        self._pause = 0.0
        self._session = requests.Session()
        self._session.headers["User-Agent"] = "groundset"
        self._session.auth = self._sign  # also stops ~/.netrc from replacing the token
        self._session.trust_env = self.server.startswith("https:")  # a proxy could read plain HTTP

    def secret(self, variable: str) -> str | None:
        """Reads a credential from the environment, and keeps it out of all messages from then on."""
        value = os.environ.get(variable, "").strip()
        if value:
            self._secrets.append(value)
        return value or None

    def use_token(self, token: str) -> None:
        if not (token.isascii() and token.isprintable()):
            raise GroundsetError("The token holds a line break or another character that no token has.")
        self._token = token
        self._secrets.append(token)

    def get(self, path: str, parameters: Mapping[str, Any]) -> Any:
        """Parameters that are None are left out."""
        return self._request("GET", path, params=parameters)

    def log_in(self, path: str, credentials: Mapping[str, str]) -> Any:
        self._token = None
        return self._request("POST", path, json=credentials)

    def close(self) -> None:
        self._session.close()

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self._token:
            request.headers["Authorization"] = f"Bearer {self._token}"
        return request

    def _request(self, method: str, path: str, **content: Any) -> Any:
        failures = 0
        while True:
            self._wait()
            try:
                reply = self._session.request(
                    method, self.server + path, timeout=TIMEOUT, allow_redirects=False, **content
                )
            except requests.RequestException as error:
                trouble = GroundsetError(f"{self.server} cannot be reached ({type(error).__name__}).")
            else:
                self._pause = _requested_pause(reply)
                body = self._parse(reply)
                if reply.status_code == 200 and body is not None:
                    return body
                trouble = self._error(reply, body)
                if not _may_pass(trouble):
                    raise trouble
                if reply.status_code == 429 and self._pause:
                    continue  # waiting as told is no failure
            failures += 1
            if failures == TRIES:
                raise GroundsetError(f"{trouble} Gave up after {TRIES} tries; the same command resumes.")
            self._pause = max(self._pause, backoff(failures))

    def _wait(self) -> None:
        if self._pause >= 5:
            self._notify(f"Waiting {self._pause:.0f} s before asking {self.server} again.")
        if self._pause:
            time.sleep(self._pause)
        self._pause = 0.0

    def _parse(self, reply: requests.Response) -> Any:
        content = reply.content
        if self._token and len(self._token) >= _SHORTEST_TOKEN:
            content = content.replace(self._token.encode(), b"[secret]")
        try:
            return json.loads(content)
        except ValueError:
            return None

    def _error(self, reply: requests.Response, body: Any) -> ApiError:
        fields = body if isinstance(body, dict) else {}
        said = [str(fields[key]) for key in ("error", "title", "message", "detail") if fields.get(key)]
        if reply.is_redirect:
            target = reply.headers["Location"].partition("?")[0]
            cause = f"a redirect to {target}, which is not followed; name the right server with --server"
        else:
            cause = ": ".join(said) or "a reply that is not the service's JSON"
        for secret in self._secrets:
            cause = cause.replace(secret, "[secret]")
        message = f"{self.server} answered HTTP {reply.status_code}: {cause[:300]!r}."
        return ApiError(message, reply.status_code, said[0] if said else None)


def _server_url(server: str) -> str:
    url = (server if "://" in server else f"https://{server}").rstrip("/")
    try:
        parts = urlsplit(url)
    except ValueError as error:
        raise GroundsetError(f"--server is not a URL: {error}.") from None
    if parts.username is not None or parts.query:
        raise GroundsetError("--server takes no credentials or query. Credentials come from the environment.")
    if not parts.hostname or parts.scheme not in ("https", "http" if parts.hostname in _LOOPBACK else None):
        raise GroundsetError(f"--server must be a host name or an https:// URL, not {server!r}.")
    return url


def _may_pass(error: ApiError) -> bool:
    if error.status == 429:
        return error.code != "UsageCapExceeded"  # X's allowance for the month
    return error.status in (200, 408) or error.status >= 500  # 200: the JSON was cut short


def _requested_pause(reply: requests.Response) -> float:
    """The seconds until the next request is welcome, with one to spare since headers round them down."""
    headers = reply.headers
    if (seconds := retry_after(headers)) is not None:
        return seconds and seconds + 1
    for prefix in _RATE_LIMIT_PREFIXES:
        spent = headers.get(f"{prefix}-Remaining") == "0" or reply.status_code == 429
        if spent and (reset := _timestamp(headers.get(f"{prefix}-Reset", ""))):
            return seconds_until(reset + 1, headers)
    return 0.0


def _timestamp(text: str) -> float | None:
    try:
        return float(text) if text.isdigit() else datetime.fromisoformat(text).timestamp()
    except ValueError:
        return None
