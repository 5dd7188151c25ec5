from kg_pipeline_tests.sources.remote.clouds import az_service, gs_service, minio, s3_service  # noqa: F401
from kg_pipeline_tests.sources.remote.dovecot import dovecot, imaps_service  # noqa: F401
from kg_pipeline_tests.sources.remote.github_server import github_service  # noqa: F401
from kg_pipeline_tests.sources.remote.maildirs import maildir_service  # noqa: F401
from kg_pipeline_tests.sources.remote.slack_service import slack_service  # noqa: F401
