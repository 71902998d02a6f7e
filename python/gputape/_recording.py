"""Recording from inside a script or a notebook."""

import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Self

from gputape import _core
from gputape._report import Report, report

if TYPE_CHECKING:
    from pathlib import Path

Option = str | float | bool | os.PathLike[str] | Sequence[str] | None


def _spelled(name: str, value: Option) -> Iterator[bytes]:
    name = name.replace("_", "-")
    if value is True:
        yield os.fsencode(name)
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _spelled(name, each)
    elif value is not None and value is not False:
        text = os.fsdecode(value) if isinstance(value, os.PathLike | bytes) else value
        yield os.fsencode(f"{name}={text}")


def _mirror_environment() -> None:
    """Children join by variables that the probe sets behind the back of `os.environ`."""
    for name, value in _core.variables().items():
        if value is None:
            os.environb.pop(name, None)
        else:
            os.environb[name] = value


class Recording:
    """What `record` gives: a context manager, or `start` and `stop` where no block will do."""

    def __init__(self, options: list[bytes]) -> None:
        self._options = options
        self._tape: str | None = None
        self._active = False
        self._report: Report | None = None

    def start(self) -> Self:
        try:
            self._tape = _core.init(tuple(self._options))
        finally:
            _mirror_environment()
        self._active, self._report = True, None
        return self

    def stop(self) -> None:
        """Returns once the tape is complete. Under `gputape run` the recording goes on."""
        if self._active:
            self._active = False
            try:
                _core.shutdown()
            finally:
                _mirror_environment()

    @property
    def tape(self) -> "Path":
        from pathlib import Path  # slow to import, and most jobs never ask

        if self._tape is None:
            raise _core.Error("this recording has not been started")
        return Path(self._tape)

    @property
    def report(self) -> Report:
        """Before `stop`, of what has been recorded so far."""
        if self._active:
            return report()
        self._report = self._report or report(self.tape)
        return self._report

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()


def record(output: str | os.PathLike[str] | None = None, **options: Option) -> Recording:
    """Records a `with` block to the tape `output`, which by default is named by date and time.

    The options are those of `gputape run`, as in `max_size="2G"` or `capture_range=True`; a list
    repeats one. Under `gputape run` this joins that recording, whose tape and options hold.
    """
    chosen = {"output": output, **options}
    return Recording([line for name, value in chosen.items() for line in _spelled(name, value)])
