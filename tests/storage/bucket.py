"""A stand-in for Google Cloud Storage, in memory, behind etils.epath."""

from etils.epath import backend, gpath
from fsspec.implementations.memory import MemoryFileSystem


class Bucket(MemoryFileSystem):
    """Like the real thing, it has objects but no folders, and nothing can be renamed."""

    cachable = False

    def __init__(self):
        super().__init__()
        self.store, self.pseudo_dirs = {}, [""]

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(str(path).removeprefix("gs:/"))

    def mkdir(self, *arguments, **options):
        raise AssertionError("a bucket has no folders to make")

    def mv(self, *arguments, **options):
        raise AssertionError("a bucket cannot rename")

    def rmdir(self, path):
        pass


def mock_bucket(monkeypatch):
    bucket = Bucket()
    monkeypatch.setattr(gpath, "_is_tf_installed", lambda: False)
    monkeypatch.setattr(type(backend.fsspec_backend), "_get_filesystem", lambda *_: bucket)
    return bucket
