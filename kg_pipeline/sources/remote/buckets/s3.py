"""Amazon S3, and what answers like it."""

import os
from contextlib import AsyncExitStack
from typing import Any

from botocore import exceptions
from botocore.parsers import ResponseParserError
from s3fs import S3FileSystem

from kg_pipeline.sources.remote.buckets.store import Fault, Object, fault_of_network, fault_of_status
from kg_pipeline.sources.remote.connector import TIMEOUT, UnavailableError

_CODES = {
    "NoSuchBucket": Fault.NO_BUCKET,
    "InvalidBucketName": Fault.NO_BUCKET,
    "InvalidObjectState": Fault.ARCHIVED,
    "SlowDown": Fault.LIMITED,
    "SlowDownRead": Fault.LIMITED,
    "RequestTimeout": Fault.DOWN,
    "ExpiredToken": Fault.BAD_CREDENTIALS,
    "InvalidAccessKeyId": Fault.BAD_CREDENTIALS,
    "InvalidToken": Fault.BAD_CREDENTIALS,
    "InvalidTokenId": Fault.BAD_CREDENTIALS,
    "RequestTimeTooSkewed": Fault.BAD_CREDENTIALS,
    "SignatureDoesNotMatch": Fault.BAD_CREDENTIALS,
    "TokenRefreshRequired": Fault.BAD_CREDENTIALS,
}
_OF_CREDENTIALS = (
    exceptions.ConfigParseError,
    exceptions.CredentialRetrievalError,
    exceptions.InvalidConfigError,
    exceptions.LoginError,
    exceptions.PartialCredentialsError,
    exceptions.ProfileNotFound,
    exceptions.SSOError,
    exceptions.TokenRetrievalError,
)


class Store:
    log_in = "Run `aws sso login` or `aws configure`, or set $AWS_PROFILE or $AWS_ACCESS_KEY_ID and its secret"
    permissions = "s3:ListBucket and s3:GetObject"
    settings = "$AWS_ENDPOINT_URL and $AWS_REGION"

    def __init__(self, bucket: str) -> None:
        self._bucket, self._closing = bucket, AsyncExitStack()

    async def open(self, *, anonymously: bool) -> None:
        system = S3FileSystem(
            anon=anonymously,
            asynchronous=True,
            skip_instance_cache=True,
            # Python's library by itself reads only $AWS_DEFAULT_REGION, unlike the `aws` command.
            client_kwargs={
                "region_name": os.environ.get("AWS_REGION") or None,
                "verify": os.environ.get("AWS_CA_BUNDLE") or os.environ.get("SSL_CERT_FILE") or None,
            },
            config_kwargs={"read_timeout": TIMEOUT, "retries": {"total_max_attempts": 1}},
        )
        self._client = await system.set_session()
        self._closing.push_async_callback(self._client.close)

    async def close(self) -> None:
        await self._closing.aclose()

    async def page(self, prefix: str, token: str | None) -> tuple[list[Object], str | None]:
        more = {"ContinuationToken": token} if token else {}
        page = await self._client.list_objects_v2(Bucket=self._bucket, Prefix=prefix, **more)
        # A web page in the service's place parses as a listing of nothing.
        if page.get("IsTruncated") is not False and not page.get("NextContinuationToken"):
            raise UnavailableError(f"its service gave no whole listing. Check {self.settings}.")
        return list(map(_object, page.get("Contents", []))), page.get("NextContinuationToken")

    async def read(self, wanted: Object) -> bytes:
        answer = await self._client.get_object(Bucket=self._bucket, Key=wanted.key, IfMatch=wanted.version)
        async with answer["Body"]:
            return bytes(await answer["Body"].read())

    def fault_of(self, error: Exception) -> Fault:
        if isinstance(error, exceptions.ClientError):
            fault = fault_of_status(error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0))
            # The others are asked for credentials, such as AssumeRole.
            if error.operation_name not in ("ListObjectsV2", "GetObject") and fault is not Fault.DOWN:
                return Fault.BAD_CREDENTIALS
            return _CODES.get(error.response.get("Error", {}).get("Code"), fault)
        if isinstance(error, exceptions.NoCredentialsError):
            return Fault.NO_CREDENTIALS
        # botocore says so of credentials that are expired even when they have been read again.
        if isinstance(error, (*_OF_CREDENTIALS, RuntimeError)):
            return Fault.BAD_CREDENTIALS
        if isinstance(error, exceptions.IncompleteReadError | ResponseParserError):
            return Fault.DOWN
        return fault_of_network(error)


def _object(listed: dict[str, Any]) -> Object:
    is_archived = listed.get("StorageClass") in ("GLACIER", "DEEP_ARCHIVE")
    return Object(listed["Key"], listed["ETag"], listed["Size"], is_archived)
