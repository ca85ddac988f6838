"""The exceptions that the engine raises, one for each status code."""

from typing import Any, ClassVar

OK = 0
CANCELLED = 1
UNKNOWN = 2
INVALID_ARGUMENT = 3
DEADLINE_EXCEEDED = 4
NOT_FOUND = 5
ALREADY_EXISTS = 6
PERMISSION_DENIED = 7
RESOURCE_EXHAUSTED = 8
FAILED_PRECONDITION = 9
ABORTED = 10
OUT_OF_RANGE = 11
UNIMPLEMENTED = 12
INTERNAL = 13
UNAVAILABLE = 14
DATA_LOSS = 15
UNAUTHENTICATED = 16


class OpError(Exception):
    """The base of them all. The message names the node at fault, if there is one."""

    _code: ClassVar[int] = UNKNOWN

    def __init__(self, node_def: Any, op: Any, message: str, error_code: int | None = None) -> None:
        super().__init__(node_def, op, message, error_code)
        self.node_def = node_def
        self.op = op
        self.message = message
        self.error_code = self._code if error_code is None else error_code

    def __str__(self) -> str:
        return self.message


class CancelledError(OpError):
    """The run was cancelled, or its session was closed."""

    _code = CANCELLED


class UnknownError(OpError):
    """An error of no known kind."""

    _code = UNKNOWN


class InvalidArgumentError(OpError):
    """A feed is missing, or a node was given something that it cannot take."""

    _code = INVALID_ARGUMENT


class DeadlineExceededError(OpError):
    """The run took longer than its timeout."""

    _code = DEADLINE_EXCEEDED


class NotFoundError(OpError):
    """A file or an op does not exist."""

    _code = NOT_FOUND


class AlreadyExistsError(OpError):
    """What was to be made exists already."""

    _code = ALREADY_EXISTS


class PermissionDeniedError(OpError):
    """The caller may not do this."""

    _code = PERMISSION_DENIED


class ResourceExhaustedError(OpError):
    """Memory or disk space ran out."""

    _code = RESOURCE_EXHAUSTED


class FailedPreconditionError(OpError):
    """Something else must be done first."""

    _code = FAILED_PRECONDITION


class AbortedError(OpError):
    """A concurrent action got in the way."""

    _code = ABORTED


class OutOfRangeError(OpError):
    """The end of the input was passed."""

    _code = OUT_OF_RANGE


class UnimplementedError(OpError):
    """The op is known, but not with these attrs or types."""

    _code = UNIMPLEMENTED


class InternalError(OpError):
    """A bug in the engine or in a plugin."""

    _code = INTERNAL


class UnavailableError(OpError):
    """A service cannot be reached at present."""

    _code = UNAVAILABLE


class DataLossError(OpError):
    """Stored data is damaged."""

    _code = DATA_LOSS


class UnauthenticatedError(OpError):
    """Valid credentials are missing."""

    _code = UNAUTHENTICATED


_BY_CODE = {error._code: error for error in OpError.__subclasses__()}


def exception_type_from_error_code(error_code: int) -> type[OpError]:
    return _BY_CODE[error_code]
