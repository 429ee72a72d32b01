"""Feature: cart"""

from collections.abc import Callable

import pytest


class TestCart:
    @pytest.mark.parametrize("size", [1, 4])
    def test_reload(self, size: int) -> None:
        """Validates: Requirements 1.1"""
        assert len(["pear"] * size) == size

    def test_nothing_in_particular(self) -> None:
        assert sum([]) == 0


class TestStock:
    # @spec cart/1.2
    def test_reload(self) -> None:
        assert "pear" not in ["pear"]


def test_coupon(record_property: Callable[[str, str], None]) -> None:
    record_property("spec", "cart/1.3")
    assert 10 - 1 == 9


# @spec cart/1.4
@pytest.mark.skip(reason="there is no sign-in yet")
def test_merge() -> None:
    assert {1} | {2} == {1, 2}
