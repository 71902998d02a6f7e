"""Scopes for PyTorch's modules and operators. Nothing is hooked until you ask."""

import bisect
import dataclasses
import sys
import threading
import warnings
import weakref
from collections.abc import Iterator
from types import FrameType
from typing import Any, NamedTuple, Self

import torch
from torch.nn.modules import module as nn_module
from torch.utils._python_dispatch import TorchDispatchMode

from gputape import _core

__all__ = ["ModuleScopes", "OperatorScopes", "module_scopes", "operator_scopes"]


class _Names(NamedTuple):
    module: weakref.ref[Any]
    owner: "ModuleScopes"
    forward: _core.Scope
    backward: _core.Scope | None


class _Backward:
    """Hooks that reopen, around an autograd node, the modules that were running at its birth."""

    def __init__(self, scopes: tuple[_core.Scope, ...]) -> None:
        self.scopes = scopes

    def before(self, _: object) -> None:
        if not torch.compiler.is_compiling() and _named:
            _open_backward(self, sys._getframe().f_back)

    def after(self, _inputs: object, _outputs: object) -> None:
        if not torch.compiler.is_compiling():
            _close_backward(self)


class _Births:
    """Which module made each autograd node, in one call of an outermost module.

    A thread numbers its nodes in order, so it is enough to note the next number whenever the
    running module changes. Hooks on nodes, unlike those on tensors or modules, survive in-place
    operations and add nothing to the graph.
    """

    def __init__(self) -> None:
        self._firsts: list[int] = []
        self._makers: list[_Backward] = []
        self._hooked: set[int] = set()

    def now_running(self, maker: _Backward) -> None:
        self._firsts.append(torch.autograd._get_sequence_nr())
        self._makers.append(maker)

    def hook_nodes_behind(self, output: object) -> None:
        nodes = list(_nodes_of(output))
        first, end = self._firsts[0], torch.autograd._get_sequence_nr()
        while nodes:
            node = nodes.pop()
            number = -1 if node is None else node._sequence_nr()
            if first <= number < end and number not in self._hooked:
                self._hooked.add(number)
                maker = self._makers[bisect.bisect_right(self._firsts, number) - 1]
                node.register_prehook(maker.before)
                node.register_hook(maker.after)
                nodes.extend(earlier for earlier, _ in node.next_functions)


def _nodes_of(output: object) -> Iterator[Any]:
    pending, seen = [output], set()
    while pending:
        value: Any = pending.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, torch.Tensor):
            try:
                yield value.grad_fn
            except RuntimeError:  # a view that autograd forbids to use; the job may never do so
                continue
        elif isinstance(value, tuple | list):
            pending.extend(value)
        elif isinstance(value, dict):
            pending.extend(value.values())
        elif dataclasses.is_dataclass(value):
            pending.extend(getattr(value, field.name, None) for field in dataclasses.fields(value))


@dataclasses.dataclass(slots=True)
class _Open:
    """A module or an autograd node that is running."""

    subject: object
    caller: FrameType | None
    scopes: tuple[_core.Scope, ...]
    backward: _Backward | None = None
    births: _Births | None = None


class _Thread(threading.local):
    def __init__(self) -> None:
        self.stack: list[_Open] = []


_thread = _Thread()
_named: dict[int, _Names] = {}
_hooks: list[Any] = []


def _pop() -> _Open:
    ended = _thread.stack.pop()
    _core.pop(ended.scopes[0])  # which ends those inside it too
    return ended


def _called_from(frame: FrameType | None, outer: FrameType | None) -> bool:
    while frame:
        frame = frame.f_back
        if frame is outer:
            return True
    return False


def _close_abandoned(caller: FrameType | None) -> None:
    """PyTorch calls no closing hook after KeyboardInterrupt, or after an error in backward."""
    stack = _thread.stack
    while stack and not _called_from(caller, stack[-1].caller):
        _pop()


def _push(opened: _Open) -> None:
    _thread.stack.append(opened)
    for scope in opened.scopes:
        _core.push_hooked(scope)


def _close(subject: object) -> _Open | None:
    stack = _thread.stack
    if stack and stack[-1].subject is subject:
        return _pop()
    if not any(opened.subject is subject for opened in stack):
        return None
    while (ended := _pop()).subject is not subject:
        pass
    return ended


# Between the graphs of a compiled function, torch.compile would try to compile the hooks' work.
@torch.compiler.disable  # type: ignore[untyped-decorator]
def _close_abandoned_here() -> None:
    _close_abandoned(sys._getframe())


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _open_backward(backward: _Backward, caller: FrameType | None) -> None:
    _close_abandoned(caller)
    _push(_Open(backward, caller, backward.scopes))


_close_backward = torch.compiler.disable(_close)


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _open_forward(module: object, caller: FrameType | None) -> None:
    names = _named.get(id(module))
    if not names or names.module() is not module:
        return
    _close_abandoned(caller)
    backward = births = None
    if names.backward:
        outer = _thread.stack[-1] if _thread.stack else None
        enclosing = outer.backward.scopes if outer and outer.backward else ()
        backward = _Backward((*enclosing, names.backward))
        births = outer.births if outer and outer.births else _Births()
        births.now_running(backward)
    _push(_Open(module, caller, (names.forward,), backward, births))


@torch.compiler.disable  # type: ignore[untyped-decorator]
def _close_forward(module: object, output: object) -> None:
    ended = _close(module)
    if ended and ended.births:
        ended.births.hook_nodes_behind(output)
        if _thread.stack and (outer := _thread.stack[-1].backward):
            ended.births.now_running(outer)


def _before_forward(module: object, _: object) -> None:
    if not torch.compiler.is_compiling() and _core.is_recording():
        _open_forward(module, sys._getframe().f_back)


def _after_forward(module: object, _: object, output: object) -> None:
    if not torch.compiler.is_compiling() and _thread.stack:
        _close_forward(module, output)


def _install_hooks() -> None:
    """Hooks on a module itself would be copied and pickled with it, and would turn a transformer
    layer's fused path off, which changes its results. Global ones leave the model as it is."""
    _hooks.append(nn_module.register_module_forward_pre_hook(_before_forward))
    _hooks.append(nn_module.register_module_forward_hook(_after_forward, always_call=True))
    # It warns that global hooks also see the compiled wrapper, which these ignore.
    warnings.filterwarnings("ignore", r"Using `torch.compile\(module\)` when there are global")


class ModuleScopes:
    """What `module_scopes` gives. `remove`, or the end of a `with` block, undoes it."""

    def __init__(self, model: Any, name: str | None, depth: int | None, backward: bool) -> None:
        for path, module in model.named_modules():
            if not path or depth is None or path.count(".") < depth:
                title = path or name or type(model).__name__
                reverse = _core.scope(f"{title} (backward)") if backward else None
                _named[id(module)] = _Names(weakref.ref(module), self, _core.scope(title), reverse)
        if not _hooks:
            _install_hooks()

    def remove(self) -> None:
        _close_abandoned_here()
        for key in [key for key, names in _named.items() if names.owner is self]:
            del _named[key]
        while _hooks and not _named:
            _hooks.pop().remove()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


def module_scopes(
    model: torch.nn.Module,
    *,
    name: str | None = None,
    depth: int | None = None,
    backward: bool = True,
) -> ModuleScopes:
    """From now on, opens a scope for each call of the model and of its modules, on any thread.

    A module goes by its name in `named_modules()`, and the model by `name` or else its class.
    `depth` is the most parts that such a name may have. With `backward`, the backward pass of
    each module's operations runs in "NAME (backward)".
    """
    return ModuleScopes(model, name, depth, backward)


class OperatorScopes(TorchDispatchMode):  # type: ignore[misc]
    """What `operator_scopes` gives."""

    supports_higher_order_operators = True

    def __init__(self) -> None:
        super().__init__()
        self._scopes: dict[object, _core.Scope] = {}

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        """Else torch.compile would fall back to eager code under this mode."""
        return True

    def __torch_dispatch__(
        self, operator: Any, _types: object, arguments: Any = (), keywords: Any = None
    ) -> Any:
        scope = self._scopes.get(operator)
        if scope is None:
            scope = self._scopes[operator] = _core.scope(operator.name())
        with scope:
            return operator(*arguments, **(keywords or {}))


def operator_scopes() -> OperatorScopes:
    """In a `with` block, opens a scope such as "aten::addmm" for each operator that this thread
    runs, and each that its backward passes run."""
    return OperatorScopes()
