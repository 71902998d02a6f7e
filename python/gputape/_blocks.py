"""`with` blocks that may be suspended.

Scopes nest on a thread, but while a block waits at an `await` or a `yield`, its thread runs other
code. Such a block is therefore recorded as a range, which may overlap anything. The extension
asks `kind_at` once for each block, and calls `enter` and `leave` where that depends on the callers.
"""

from types import CodeType, FrameType

from gputape import _core

# The flags of code, since `inspect`, which names them, takes 10 ms to import.
_GENERATOR, _COROUTINE, _ASYNC_GENERATOR = 0x20, 0x80, 0x200
_ASYNC = _COROUTINE | _ASYNC_GENERATOR
_RESUMABLE = _ASYNC | _GENERATOR
_DEPENDS, _NESTS, _AWAITS = range(3)
_WRAPPERS = frozenset(
    ["__enter__", "__exit__", "__aenter__", "__aexit__", "enter_context", "enter_async_context"]
)
_MAX_VERDICTS = 16384
_verdicts: dict[tuple[int, int], tuple[bool, CodeType]] = {}

# A scope's open ranges, by the id of the block's frame. The values are the extension's.
Ranges = dict[int, object]


def kind_at(code: CodeType, offset: int) -> int:
    """Whether the block at an offset ends before its thread does anything else; for -1, all do."""
    if not code.co_flags & _RESUMABLE:
        return _DEPENDS if code.co_name in _WRAPPERS else _NESTS
    if offset < 0:
        return _DEPENDS
    if not _is_suspendable(code, offset):
        return _NESTS
    return _AWAITS if code.co_flags & _COROUTINE and code.co_name not in _WRAPPERS else _DEPENDS


def _served_frame(frame: FrameType) -> FrameType | None:
    """The caller, if the frame is a context manager's that wraps a scope for that caller."""
    caller = frame.f_back
    if caller is None or frame.f_code.co_name in _WRAPPERS:
        return caller
    is_generator = frame.f_code.co_flags & (_GENERATOR | _ASYNC_GENERATOR)
    return caller if is_generator and caller.f_code.co_name in _WRAPPERS else None


def _suspends(code: CodeType, offset: int) -> bool:
    """Whether the `with` block that follows an instruction awaits or yields. If unsure, it does."""
    import dis

    bytecode = dis.Bytecode(code)
    operations = {instruction.offset: instruction.opname for instruction in bytecode}
    entries = bytecode.exception_entries  # type: ignore[attr-defined]
    handlers: dict[int, int] = {
        at: entry.target for entry in entries for at in range(entry.start, entry.end)
    }
    block = handlers.get(min((at for at in operations if at > offset), default=-1))
    if block is None or operations.get(block + 2) != "WITH_EXCEPT_START":
        return True

    # An exception anywhere in the block reaches its handler, by way of those of inner blocks.
    def is_inside(start: int) -> bool:
        at: int | None = start
        passed = set()
        while at is not None and at != block and at not in passed:
            passed.add(at)
            at = handlers.get(at)
        return at == block

    return any(is_inside(at) for at, name in operations.items() if name == "YIELD_VALUE")


def _is_suspendable(code: CodeType, offset: int) -> bool:
    if not code.co_flags & _RESUMABLE:
        return False
    key = id(code), offset  # hashing the code itself would read all of it
    known = _verdicts.get(key)
    if known is None:
        if len(_verdicts) >= _MAX_VERDICTS:
            _verdicts.clear()
        known = _verdicts[key] = _suspends(code, offset), code
    return known[0]


def enter(scope: _core.Scope, ranges: Ranges, frame: FrameType) -> None:
    entered_async = False
    while served := _served_frame(frame):
        entered_async |= bool(frame.f_code.co_flags & _ASYNC)
        frame = served
    # Inside a range of the same scope and frame, `leave` could not tell a nested scope from it.
    if entered_async or id(frame) in ranges or _is_suspendable(frame.f_code, frame.f_lasti):
        _core.begin_block(scope, frame)
    else:
        _core.push(scope)


def leave(scope: _core.Scope, ranges: Ranges, frame: FrameType | None) -> None:
    while frame and id(frame) not in ranges:
        frame = _served_frame(frame)
    if not frame and _core.pop(scope):
        return
    # Another function than the one that entered may leave, as when it is handed an ExitStack.
    _core.end_block(scope, id(frame) if frame else next(iter(ranges), 0))
