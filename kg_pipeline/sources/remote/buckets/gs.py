"""Google Cloud Storage."""

import asyncio
import os
from contextlib import AsyncExitStack
from inspect import unwrap

from aiohttp import ClientTimeout
from gcsfs.core import GCSFileSystem
from gcsfs.retry import HttpError, NonRetryableError
from google.auth.exceptions import DefaultCredentialsError

from kg_pipeline.sources.remote.buckets.store import Fault, Object, fault_of_network, fault_of_status
from kg_pipeline.sources.remote.connector import TIMEOUT, UnavailableError


class _System(GCSFileSystem):  # type: ignore[misc]
    # Its retries take half a minute, cannot be set, and end in a traceback on the terminal.
    _request = unwrap(GCSFileSystem._request)


class Store:
    log_in = "Run `gcloud auth application-default login`, or set $GOOGLE_APPLICATION_CREDENTIALS"
    permissions = "the role Storage Object Viewer"
    settings = "$STORAGE_EMULATOR_HOST if it is set"

    def __init__(self, bucket: str) -> None:
        self._bucket, self._closing = bucket, AsyncExitStack()

    async def open(self, *, anonymously: bool) -> None:
        self._system = await asyncio.to_thread(
            _System,
            project="",
            access="read_only",
            token="anon" if anonymously else "google_default",
            asynchronous=True,
            skip_instance_cache=True,
            requests_timeout=ClientTimeout(sock_connect=TIMEOUT, sock_read=TIMEOUT),
            session_kwargs={"trust_env": True},
        )
        self._closing.push_async_callback((await self._system._set_session()).close)

    async def close(self) -> None:
        await self._closing.aclose()

    async def page(self, prefix: str, token: str | None) -> tuple[list[Object], str | None]:
        fields = "kind,nextPageToken,items(name,generation,size)"
        page = await self._system._call(
            "GET", "b/{}/o", self._bucket, prefix=prefix, pageToken=token, fields=fields, json_out=True
        )
        if page.get("kind") != "storage#objects":
            raise UnavailableError(f"its service gave no whole listing. Check {self.settings}.")
        objects = [Object(one["name"], one["generation"], int(one["size"])) for one in page.get("items", [])]
        return objects, page.get("nextPageToken")

    async def read(self, wanted: Object) -> bytes:
        _, content = await self._system._call(
            "GET", "b/{}/o/{}", self._bucket, wanted.key, alt="media", ifGenerationMatch=wanted.version
        )
        return bytes(content)

    def fault_of(self, error: Exception) -> Fault:
        match error:
            case DefaultCredentialsError() if not os.environ.get("GOOGLE_APPLICATION_CREDENTIALS"):
                return Fault.NO_CREDENTIALS
            case DefaultCredentialsError() | NonRetryableError():
                return Fault.BAD_CREDENTIALS
            case HttpError():
                return fault_of_status(int(error.code or 0))
            # gcsfs' own terms for 404, 412 and 403.
            case FileNotFoundError():
                return Fault.MISSING
            case FileExistsError():
                return Fault.CHANGED
            case OSError() if str(error).startswith("Forbidden"):
                return Fault.FORBIDDEN
        return fault_of_network(error)
