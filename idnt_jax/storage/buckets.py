"""Paths in a bucket, whose refusals are errors that a user can act on."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from etils.epath.gpath import PosixGPath

from idnt_jax.errors import IdntError

#: Their errors are no OSError. For a 403, gcsfs raises a bare one without a number.
_CLIENTS = ("gcsfs", "google", "aiohttp", "botocore", "azure")


class BucketError(IdntError, OSError):
    """The bucket could not be reached, or said no."""


@contextmanager
def _explained(path: Any) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        forbidden = type(error) is OSError and error.errno is None
        if not forbidden and type(error).__module__.partition(".")[0] not in _CLIENTS:
            raise
        cause = " ".join(str(error).split()).rstrip(".") or type(error).__name__
        raise BucketError(
            f"The bucket refused {path} ({cause}). Check that you are logged in, as with `gcloud "
            "auth application-default login`, and that your account may use this bucket."
        ) from error


def _asking(method: Callable[..., Any]) -> Callable[..., Any]:
    def asked(path: Any, *arguments: Any, **options: Any) -> Any:
        with _explained(path):
            answer = method(path, *arguments, **options)
            return iter(list(answer)) if isinstance(answer, Iterator) else answer

    return asked


class BucketPath(PosixGPath):
    exists, is_dir, stat, iterdir, glob, unlink, rmtree, replace = (
        _asking(getattr(PosixGPath, name))
        for name in ("exists", "is_dir", "stat", "iterdir", "glob", "unlink", "rmtree", "replace")
    )

    @contextmanager
    def open(self, *arguments: Any, **options: Any) -> Iterator[Any]:  # type: ignore[override]
        with _explained(self), super().open(*arguments, **options) as file:
            yield file
