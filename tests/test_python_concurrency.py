"""Python's scopes in threads, generators, tasks and child processes."""

import json

import pytest
from python_support import counts, needs_package, recorded, run
from support import by
from traces import events_of

pytestmark = needs_package


def test_threads_share_a_scope_object(tape):
    code = """
        import sys, threading
        sys.setswitchinterval(1e-5)
        shared = gputape.scope("shared")

        def work(name):
            with gputape.scope(name):
                for _ in range(5000):
                    with shared:
                        pass

        threads = [threading.Thread(target=work, args=(name,)) for name in "abcd"]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
    """
    expected = dict.fromkeys("abcd", 1) | {f"{name}/shared": 5000 for name in "abcd"}
    assert counts(recorded(tape, code)) == expected


def test_a_generator_is_in_its_scope_only_while_it_runs(tape):
    code = """
        import inspect

        @gputape.scope("produce")
        def produce():
            try:
                assert (yield 1) == "sent"
                yield 2
            except KeyError:
                return "caught"
            finally:
                with gputape.scope("clean"):
                    pass

        assert inspect.isgeneratorfunction(produce)
        items = produce()
        assert (next(items), items.send("sent")) == (1, 2)
        with gputape.scope("consume"):
            pass
        try:
            items.throw(KeyError())
        except StopIteration as finished:
            assert finished.value == "caught"
        for _ in produce():
            break
    """
    assert counts(recorded(tape, code)) == {"produce": 5, "produce/clean": 2, "consume": 1}


def test_a_block_that_yields_is_a_range_unless_it_is_a_context_manager(tape):
    code = """
        import contextlib

        def batches():
            with gputape.scope("epoch"):
                for number in range(2):
                    with gputape.scope("load"):
                        pass
                    yield number

        @contextlib.contextmanager
        def phase(name):
            with gputape.scope(name):
                yield

        for _ in zip(batches(), batches(), strict=True):
            with phase("train"), gputape.scope("inner"):
                pass
        with contextlib.closing(batches()) as cut_short:
            next(cut_short)
    """
    result = recorded(tape, code)
    assert counts(result) == {"load": 5, "train": 2, "train/inner": 2}
    assert counts(result, ranges=True) == {"epoch": 3}


BLOCKS = {
    "with": "with SCOPE: await WAIT",
    "in try": "with SCOPE:\n try: raise KeyError\n except KeyError: await WAIT",
    "in finally": "with SCOPE:\n try: pass\n finally: await WAIT",
    "in inner with": "with SCOPE, contextlib.nullcontext(): await WAIT",
    "wrapped": "with wrapped(SCOPE): await WAIT",
    "wrapped async": "async with wrapped_async(SCOPE): await WAIT",
    "exit stack": "with contextlib.ExitStack() as stack: stack.enter_context(SCOPE); await WAIT",
    "closed by hand": "s = contextlib.ExitStack(); s.enter_context(SCOPE); await WAIT; s.close()",
}


@pytest.mark.parametrize("block", BLOCKS.values(), ids=BLOCKS)
def test_interleaved_tasks_get_their_own_spans(tape, block):
    block = block.replace("SCOPE", "gputape.scope(name)").replace("WAIT", "asyncio.sleep(seconds)")
    block = block.replace("\n", "\n            ")
    code = f"""
        import asyncio, contextlib

        @contextlib.contextmanager
        def wrapped(scope):
            with scope:
                yield

        @contextlib.asynccontextmanager
        async def wrapped_async(scope):
            with scope:
                yield

        async def task(name, seconds):
            {block}
            with gputape.scope("compute"), wrapped(gputape.scope(name)):
                pass

        async def main():
            await asyncio.gather(task("short", 0.01), task("long", 0.2), task("short", 0.02))

        with gputape.scope("loop"):
            asyncio.run(main())
    """
    result = recorded(tape, code)
    nested = {"loop": 1, "loop/compute": 3, "loop/compute/short": 2, "loop/compute/long": 1}
    assert counts(result) == nested
    assert counts(result, ranges=True) == {"short": 2, "long": 1}
    spans = by("path", result["scopes"])
    assert spans["short"]["min_ns"] > 9e6 and spans["long"]["min_ns"] > 190e6


def test_tasks_that_share_a_scope_end_their_own_ranges(tape):
    code = """
        import asyncio, time

        async def task(done):
            with gputape.scope("request"):
                await done.wait()

        async def main():
            slow, quick = asyncio.Event(), asyncio.Event()
            first = asyncio.create_task(task(slow))
            await asyncio.sleep(0.1)
            quick.set()
            await task(quick)
            await asyncio.sleep(0.1)
            slow.set()
            await first

        asyncio.run(main())
    """
    (request,) = recorded(tape, code)["scopes"]
    assert request["count"] == 2
    outer, inner = sorted(events_of(tape, "scope", "start_ns", "duration_ns"))
    assert sum(inner) < sum(outer)


def test_decorated_coroutines_own_what_runs_between_their_awaits(tape):
    code = """
        import asyncio, inspect

        @gputape.scope("stream")
        async def stream():
            try:
                for number in range(3):
                    await asyncio.sleep(0)
                    yield number
            finally:
                await asyncio.sleep(0)
                gputape.mark("closed")

        async def work(name, seconds):
            await asyncio.sleep(seconds)
            with gputape.scope(name):
                return name

        first, second = gputape.scope("first")(work), gputape.scope("second")(work)
        assert inspect.iscoroutinefunction(first) and inspect.isasyncgenfunction(stream)

        async def main():
            assert await asyncio.gather(first("a", 0.05), second("b", 0.01)) == ["a", "b"]
            cancelled = asyncio.create_task(first("never", 100))
            await asyncio.sleep(0)
            cancelled.cancel()
            await asyncio.wait([cancelled])
            assert cancelled.cancelled()
            assert [number async for number in stream()] == [0, 1, 2]
            closed = stream()
            await anext(closed)
            await closed.aclose()
            kept.append(stream())
            await anext(kept[0])

        kept = []
        with gputape.record("t") as recording:
            asyncio.run(main())
        import json
        print(json.dumps(recording.report.data))
    """
    result = json.loads(run(tape.parent, code))
    assert counts(result, ranges=True) == {"first": 2, "second": 1, "stream": 8}
    assert counts(result) == {
        "first (running)": 4,
        "first (running)/a": 1,
        "second (running)": 2,
        "second (running)/b": 1,
        "stream (running)": 16,
    }
    assert by("path", result["scopes"])["first"]["max_ns"] > 49e6
    assert result["marks"][0]["count"] == 3


POOL = """
    import multiprocessing, warnings

    @gputape.scope("work")
    def work(number):
        return number * 2

    def main():
        context = multiprocessing.get_context({method!r})
        with gputape.scope("parent"):
            child = context.Process(target=work, args=(1,))
            child.start()
            child.join()
            with context.Pool(2) as pool:
                assert pool.map(work, range(20)) == list(range(0, 40, 2))

    if __name__ == "__main__":
        warnings.filterwarnings("ignore", ".*multi-threaded")
"""


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_child_processes_record_into_one_tape(tape, method):
    code = POOL.format(method=method)
    assert counts(recorded(tape, code + "        main()")) == {"parent": 1, "work": 21}

    code += """
        with gputape.record("own") as recording:
            main()
        print(sorted((row["path"], row["count"]) for row in recording.report.scopes))
    """
    assert run(tape.parent, code) == "[('parent', 1), ('work', 21)]\n"


def test_each_block_of_a_coroutine_is_judged_by_itself(tape):
    code = """
        import asyncio, contextlib

        @contextlib.contextmanager
        def prepared():
            with gputape.scope("prepare"):
                pass
            yield

        async def task():
            for _ in range(3):
                with gputape.scope("nested"):
                    pass
                with prepared(), gputape.scope("waits", payload=1):
                    await asyncio.sleep(0)

        async def main():
            await asyncio.gather(task(), task())

        asyncio.run(main())
    """
    result = recorded(tape, code)
    assert counts(result) == {"nested": 6, "prepare": 6}
    assert counts(result, ranges=True) == {"waits": 6}
