"""Sampling that treats both sides of a comparison alike."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from .errors import BenchError

T = TypeVar("T")


def interleave(rounds: int, first: Callable[[int], T], second: Callable[[int], T]) -> tuple[list[T], list[T]]:
    """Samples both sides in turn, swapping the order each round, so that drift in the machine hits them alike.

    Each side is given the round's number. Round 0 warms caches and builds indexes, and is discarded.
    """
    firsts: list[T] = []
    seconds: list[T] = []
    turns = [(first, firsts), (second, seconds)]
    for number in range(rounds + 1):
        for sample, samples in turns:
            samples.append(sample(number))
        turns.reverse()
    return firsts[1:], seconds[1:]


@contextmanager
def deadline(seconds: int) -> Iterator[None]:
    """Turns a hung tool into an error, at no cost to what is being timed."""

    def expire(*_: object) -> None:
        raise BenchError(f"not finished after {seconds} s")

    signal.signal(signal.SIGALRM, expire)
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)
