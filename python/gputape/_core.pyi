from collections.abc import Callable
from contextlib import AbstractContextManager
from types import FrameType
from typing import Any, Literal, SupportsFloat, TypedDict, TypeVar, Unpack, final, overload

_Function = TypeVar("_Function", bound=Callable[..., Any])

class _Attributes(TypedDict, total=False):
    color: int | str | None
    domain: str | None
    payload: SupportsFloat | None
    category: int | None
    type: Literal["kernel", "transfer"] | None

VERSION: str

class Error(RuntimeError):
    """A recording could not be started or finished, or a tape could not be read."""

@final
class Scope:
    """May be kept, nested in itself and shared between threads and tasks."""

    @property
    def name(self) -> str: ...
    @property
    def attributes(self) -> dict[str, Any]: ...
    def __enter__(self) -> None: ...
    def __exit__(self, *exception: object) -> None: ...
    def __call__(self, function: _Function, /) -> _Function: ...

@final
class ScopedFunction:
    def __new__(cls, scope: Scope, function: Callable[..., Any], /) -> ScopedFunction: ...
    def __call__(self, *arguments: Any, **keywords: Any) -> Any: ...

@overload
def scope(name: str, /, **attributes: Unpack[_Attributes]) -> Scope:
    """A context manager and a decorator that times its code and owns the GPU work it launches."""

@overload
def scope(function: _Function, /) -> _Function:
    """Decorates a function with a scope of its own qualified name."""

def push(scope: Scope, /) -> None: ...
def push_hooked(scope: Scope, /) -> None:
    """For `gputape.torch`, which is asked if the scope is still open before one nests in it."""

def pop(scope: Scope, /) -> bool:
    """Ends the thread's newest use of the scope, and any left open in it. False if it has none."""

def begin_block(scope: Scope, frame: FrameType, /) -> None:
    """Begins the range of a block that may be suspended."""

def end_block(scope: Scope, frame_id: int, /) -> None: ...
def mark(name: str | Scope, /, **attributes: Unpack[_Attributes]) -> None:
    """Records a moment."""

def range_begin(name: str | Scope, /, **attributes: Unpack[_Attributes]) -> int:
    """Begins a span that may overlap others. Any thread may give the handle to `range_end`."""

def range_end(handle: int, /) -> None: ...
def time_begin(title: str, /) -> None:
    """Begins a range that `time_end` finds by its title, anywhere in the process."""

def time_end(title: str, /) -> None: ...
def counter(name: str, value: SupportsFloat, /) -> None: ...
def step(number: int = ..., /) -> None:
    """Ends the step with that number; by default, the one after the last."""

def name_thread(tid: int, name: str, /) -> None: ...
def name_device(ordinal: int, name: str, /) -> None: ...
def name_stream(handle: int, name: str, /) -> None:
    """`handle` is the vendor's, such as `torch.cuda.Stream().cuda_stream`."""

def name_event(handle: int, name: str, /) -> None: ...
def name_category(name: str, /, *, category: int, domain: str | None = None) -> None: ...
def state(stage: str, doing: int, queue_length: int = 0) -> AbstractContextManager[None, None]:
    """The calling thread, a worker of `stage`, is in that `State` during a block."""

def memory_released(stage: str) -> None: ...
def state_color(state: int, color: int | str, /) -> None:
    """Changes the colour of a pipeline state from now on; 0 restores it."""

def capture_start() -> None: ...
def capture_stop() -> None: ...
def capture() -> AbstractContextManager[None, None]:
    """`capture_start` and `capture_stop` around a block, for recordings with `capture_range`."""

def sampling() -> AbstractContextManager[None, None]:
    """With `sample_when="scopes"`, samples the system during a block as if a scope were open."""

def pc_region_begin(name: object, /) -> bytes: ...
def pc_region_end(region: bytes, /) -> tuple[list[tuple[str, int]], int]: ...
def read_memory() -> tuple[int, ...]: ...
def read_cores() -> list[float]: ...
def is_recording() -> bool: ...
def init(options: tuple[bytes, ...], /) -> str:
    """Gives the tape's path."""

def shutdown() -> None: ...
def write_report(file: bytes, as_json: bool, tape: bytes = ..., /) -> None: ...
def variables() -> dict[bytes, bytes | None]:
    """The probe's environment variables, as the C library has them."""
