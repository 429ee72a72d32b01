"""The one way a measurement is abandoned."""


class BenchError(Exception):
    """A tool failed or gave a wrong answer, so its time would mean nothing."""


def require(holds: object, message: str) -> None:
    if not holds:
        raise BenchError(message)
