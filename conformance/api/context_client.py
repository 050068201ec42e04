"""A client that treats the cluster of a kubeconfig's context as kubectl does."""

import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

import urllib3

from conformance.api.client import ApiError, Client
from conformance.api.kinds import Object
from conformance.base import timeouts
from conformance.base.errors import SetupError, UsageError

_MOST_DOUBLINGS = 6


@dataclass(frozen=True)
class Login:
    transport: Any
    expires: float
    """As `time.time()` counts."""
    impersonation: list[tuple[str, str]]
    """Headers."""


class ContextClient(Client):
    """It logs in again when its credentials have expired or are refused."""

    def __init__(self, log_in: Callable[[], Login], is_shared: bool) -> None:
        self._log_in, self._is_shared = log_in, is_shared
        self._login, self._renewing = log_in(), threading.Lock()
        super().__init__(self._login.transport)
        self.is_impersonating = bool(self._login.impersonation)

    def open(
        self,
        method: str,
        path: str,
        body: Object | None = None,
        query: Mapping[str, str] | None = None,
        read_timeout_s: float | None = timeouts.API_REQUEST_S,
    ) -> urllib3.HTTPResponse:
        login = self._login
        if time.time() < login.expires:
            try:
                return super().open(method, path, body, query, read_timeout_s)
            except ApiError as error:
                if error.status != HTTPStatus.UNAUTHORIZED:
                    raise
        self._renew(login)
        return super().open(method, path, body, query, read_timeout_s)

    def pause_s(self, least_s: float, failures: int, error: Exception | None) -> float:
        """A cluster that others use too gets the pause that it asks for, and ever longer ones."""
        if not self._is_shared:
            return least_s
        asked_s = error.retry_after_s if isinstance(error, ApiError) else 0
        return max(asked_s, least_s * (1 << min(failures, _MOST_DOUBLINGS)))

    def _headers(self, content_type: str) -> Mapping[str, str]:
        headers = urllib3.HTTPHeaderDict(super()._headers(content_type))
        headers.extend(self._login.impersonation)
        return headers

    def _renew(self, spent: Login) -> None:
        with self._renewing:
            if self._login is not spent:
                return
            try:
                login = self._log_in()
            except UsageError as error:
                raise SetupError(str(error)) from None
            # Connections keep the old certificate. The transport closes them once no request has one.
            self._api, self._login = login.transport, login
