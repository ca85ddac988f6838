"""TensorFlow's file functions, for local paths."""

import contextlib
import errno
import functools
import glob as patterns
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any, NamedTuple, Self

from headrace import errors
from headrace._files.paths import PathLike

_ERRORS: dict[int | None, type[errors.OpError]] = {
    errno.ENOENT: errors.NotFoundError,
    errno.EEXIST: errors.AlreadyExistsError,
    **dict.fromkeys([errno.EACCES, errno.EPERM, errno.EROFS], errors.PermissionDeniedError),
    **dict.fromkeys([errno.EISDIR, errno.ENOTDIR, errno.ENOTEMPTY], errors.FailedPreconditionError),
    **dict.fromkeys([errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EMFILE], errors.ResourceExhaustedError),
}


def _translated(error: OSError) -> errors.OpError:
    return _ERRORS.get(error.errno, errors.UnknownError)(None, None, str(error))


@contextlib.contextmanager
def _as_op_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _translated(error) from None


def _local(path: PathLike) -> str:
    text = os.fsdecode(path).removeprefix("file://")
    if re.match(r"[a-zA-Z][a-zA-Z0-9.]*://", text):
        raise errors.UnimplementedError(None, None, f"Cannot reach {text!r}: only local files are supported")
    return text


def with_keywords(function: Callable[..., Any], **renamed: str) -> Callable[..., Any]:
    """The same function, which takes each key of `renamed` for the parameter that its value names."""
    return functools.wraps(function)(
        lambda *args, **kwargs: function(*args, **{renamed.get(key, key): value for key, value in kwargs.items()})
    )


class GFile:
    """A file that is opened on first use. Text is UTF-8 with line ends left alone, and positions count bytes."""

    def __init__(self, name: PathLike, mode: str = "r") -> None:
        if mode.replace("b", "") not in ("r", "w", "a", "r+", "w+", "a+"):
            raise errors.InvalidArgumentError(None, None, f"mode must be r, w or a, perhaps with + and b, not {mode!r}")
        self.name, self.mode = name, mode
        self._file: IO[bytes] | None = None

    @contextlib.contextmanager
    def _opened(self, purpose: str = "seeking") -> Iterator[IO[bytes]]:
        if purpose == ("writing" if "r" in self.mode else "reading") and "+" not in self.mode:
            raise errors.PermissionDeniedError(None, None, f"{self.name!r} is not open for {purpose}")
        with _as_op_errors():
            if self._file is None:
                self._file = open(_local(self.name), self.mode.replace("b", "") + "b")  # noqa: SIM115
            yield self._file

    def _decoded(self, content: bytes) -> Any:
        return content if "b" in self.mode else content.decode()

    def read(self, n: int | None = -1) -> Any:
        with self._opened("reading") as file:
            return self._decoded(file.read(-1 if n is None else n))

    def readline(self) -> Any:
        with self._opened("reading") as file:
            return self._decoded(file.readline())

    def readlines(self) -> list[Any]:
        return list(self)

    def write(self, file_content: str | bytes) -> None:
        with self._opened("writing") as file:
            file.write(file_content.encode() if isinstance(file_content, str) else file_content)

    def seek(self, offset: int = 0, whence: int = os.SEEK_SET) -> None:
        with self._opened() as file:
            file.seek(offset, whence)

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        with self._opened() as file:
            return file.tell()

    def size(self) -> int:
        self.flush()
        return stat(self.name).length

    @_as_op_errors()
    def flush(self) -> None:
        if self._file is not None:
            self._file.flush()

    @_as_op_errors()
    def close(self) -> None:
        if self._file is not None:
            self._file.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if line := self.readline():
            return line
        raise StopIteration

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class FileStatistics(NamedTuple):
    length: int
    mtime_nsec: int
    is_directory: bool


@_as_op_errors()
def stat(path: PathLike) -> FileStatistics:
    found = os.stat(_local(path))
    return FileStatistics(found.st_size, found.st_mtime_ns, isdir(path))


def exists(path: PathLike) -> bool:
    return os.path.exists(_local(path))


def isdir(path: PathLike) -> bool:
    return os.path.isdir(_local(path))


def join(path: PathLike, *paths: PathLike) -> str:
    return os.path.join(os.fsdecode(path), *map(os.fsdecode, paths))


def glob(pattern: PathLike | Iterable[PathLike]) -> list[str]:
    """The matches of each pattern, sorted. Wildcards match hidden files too."""
    each = [pattern] if isinstance(pattern, str | bytes | os.PathLike) else pattern
    return [path for one in each for path in sorted(patterns.glob(_local(one), include_hidden=True))]


@_as_op_errors()
def listdir(path: PathLike) -> list[str]:
    return sorted(os.listdir(_local(path)))


def walk(
    top: PathLike, topdown: bool = True, onerror: Callable[[errors.OpError], Any] | None = None
) -> Iterator[tuple[str, list[str], list[str]]]:
    def report(error: OSError) -> None:
        if onerror is not None:
            onerror(_translated(error))

    return os.walk(_local(top), topdown, report, followlinks=True)


@_as_op_errors()
def mkdir(path: PathLike) -> None:
    """The folder may exist already."""
    if not isdir(path):
        os.mkdir(_local(path))


@_as_op_errors()
def makedirs(path: PathLike) -> None:
    """The folder may exist already."""
    os.makedirs(_local(path) or ".", exist_ok=True)


@_as_op_errors()
def remove(path: PathLike) -> None:
    os.remove(_local(path))


@_as_op_errors()
def rmtree(path: PathLike) -> None:
    """Also takes a file. A link is removed, and what it points to is left."""
    local = _local(path)
    if isdir(local) and not os.path.islink(local):
        shutil.rmtree(local)
    else:
        os.remove(local)


def _target(path: PathLike, overwrite: bool) -> str:
    if not overwrite and exists(path):
        raise errors.AlreadyExistsError(
            None, None, f"{_local(path)!r} exists already; pass overwrite=True to replace it"
        )
    return _local(path)


@_as_op_errors()
def copy(src: PathLike, dst: PathLike, overwrite: bool = False) -> None:
    shutil.copyfile(_local(src), _target(dst, overwrite))


@_as_op_errors()
def rename(src: PathLike, dst: PathLike, overwrite: bool = False) -> None:
    os.replace(_local(src), _target(dst, overwrite))
