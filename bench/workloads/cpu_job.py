"""A worker that needs no GPU. No tool should slow it, so it shows the benchmark's own noise."""

from protocol import Job, Loop, serve


def summing() -> Loop:
    return Loop(lambda: sum(range(50_000)), wait=lambda: None, result=bytes, warm_steps=0)


if __name__ == "__main__":
    serve(Job(summing))
