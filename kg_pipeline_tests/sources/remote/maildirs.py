"""A Maildir, written as a mail program writes one."""

from contextlib import contextmanager

import pytest

from kg_pipeline.sources.remote import maildir
from kg_pipeline_tests.sources.remote.dovecot import mail


class Maildir:
    """A `Service`."""

    secret = "a Maildir has no secret"
    faults = ("outage",)

    def __init__(self, folder):
        self.folder, self.address = folder, f"maildir://{folder}"
        self.files, self.delivered, self.reads = {}, 0, 0
        for part in ("cur", "new", "tmp"):
            (folder / part).mkdir(parents=True)

    def put(self, number, text):
        if number in self.files:
            self.delete(number)
        self.delivered += 1
        (file := self.folder / "tmp" / f"1772355600.M{self.delivered}P7.desk").write_bytes(mail(number, text))
        self.files[number] = file.rename(self.folder / "new" / file.name)

    def delete(self, number):
        self.files.pop(number).unlink()

    def downloads(self):
        return self.reads

    @contextmanager
    def fault(self, kind):
        """As a disk that is not mounted: the folder is there, and empty."""
        away = self.folder.rename(self.folder.with_name("away"))
        self.folder.mkdir()
        try:
            yield
        finally:
            away.replace(self.folder)


@pytest.fixture
def maildir_service(tmp_path_factory, monkeypatch):
    service, read = Maildir(tmp_path_factory.mktemp("mail") / "Maildir"), maildir.read_whole

    def counted(path, limit):
        service.reads += 1
        return read(path, limit)

    monkeypatch.setattr(maildir, "read_whole", counted)
    return service
