"""Azure Blob Storage."""

import logging
import os
from typing import Any

from adlfs import AzureBlobFileSystem
from azure.core import MatchConditions
from azure.core.exceptions import ClientAuthenticationError, HttpResponseError, IncompleteReadError

from kg_pipeline.sources.remote.buckets.store import Fault, Object, fault_of_network, fault_of_status
from kg_pipeline.sources.remote.connector import TIMEOUT, UnavailableError

_ONCE = {"retry_total": 0, "connection_timeout": TIMEOUT, "read_timeout": TIMEOUT}
_CODES = {
    "AuthenticationFailed": Fault.BAD_CREDENTIALS,
    "BlobArchived": Fault.ARCHIVED,
    "BlobBeingRehydrated": Fault.ARCHIVED,
    "ContainerNotFound": Fault.NO_BUCKET,
    "PublicAccessNotPermitted": Fault.FORBIDDEN,
    "ServerBusy": Fault.LIMITED,
}
# Or it prints its warnings, such as a page about the credentials that it has tried.
logging.getLogger("azure").addHandler(logging.NullHandler())


class Store:
    log_in = "Run `az login`, or set $AZURE_STORAGE_CONNECTION_STRING or $AZURE_STORAGE_SAS_TOKEN"
    permissions = "the role Storage Blob Data Reader, or a key or token that has not expired and may read and list"
    settings = "$AZURE_STORAGE_ACCOUNT or $AZURE_STORAGE_CONNECTION_STRING"

    def __init__(self, container: str) -> None:
        self._name = container

    async def open(self, *, anonymously: bool) -> None:
        # adlfs has names of its own for two variables of the `az` command.
        given = {
            "account_name": _first_of("AZURE_STORAGE_ACCOUNT_NAME", "AZURE_STORAGE_ACCOUNT"),
            "account_key": _first_of("AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_KEY"),
            "connection_string": _first_of("AZURE_STORAGE_CONNECTION_STRING"),
            "sas_token": _first_of("AZURE_STORAGE_SAS_TOKEN"),
        }
        if not (given["account_name"] or given["connection_string"]):
            raise UnavailableError(f"it needs the name of its storage account. Set {self.settings}.")
        try:
            # adlfs frees none before Python ends, so each poll takes the one in fsspec's cache, with its token.
            system = AzureBlobFileSystem(anon=anonymously, **given)
        except ValueError:
            raise UnavailableError(f"{self.settings} is malformed. Copy it again from Azure's portal.") from None
        self._container = system.service_client.get_container_client(self._name)

    async def close(self) -> None:
        pass

    async def page(self, prefix: str, token: str | None) -> tuple[list[Object], str | None]:
        pages = self._container.list_blobs(prefix or None, include=["metadata"], **_ONCE).by_page(token)
        objects = [_object(blob) async for blob in await anext(pages)]
        # A web page in the service's place parses as a listing of nothing.
        if not pages.container:
            raise UnavailableError(f"its service gave no whole listing. Check {self.settings}.")
        return objects, pages.continuation_token

    async def read(self, wanted: Object) -> bytes:
        version = {"etag": wanted.version, "match_condition": MatchConditions.IfNotModified}
        return bytes(await (await self._container.download_blob(wanted.key, **version, **_ONCE)).readall())

    def fault_of(self, error: Exception) -> Fault:
        if isinstance(error, ClientAuthenticationError) and not getattr(error, "error_code", None):
            return Fault.NO_CREDENTIALS
        if isinstance(error, HttpResponseError) and error.status_code:
            return _CODES.get(getattr(error, "error_code", ""), fault_of_status(error.status_code))
        return Fault.DOWN if isinstance(error, IncompleteReadError) else fault_of_network(error)


def _first_of(*variables: str) -> str | None:
    return next(filter(None, map(os.environ.get, variables)), None)


def _object(blob: Any) -> Object:
    # With a hierarchical namespace, a folder is a blob.
    is_folder = any(name.lower() == "hdi_isfolder" for name in blob.metadata or {})
    return Object(blob.name + "/" * is_folder, '"' + blob.etag.strip('"') + '"', blob.size, blob.blob_tier == "Archive")
