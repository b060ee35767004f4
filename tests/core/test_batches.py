import pytest
from hypothesis import given
from hypothesis import strategies as st

from leanevolve.workers.batches import by_descent, map_by_descent


@given(st.lists(st.binary(max_size=6), max_size=12), st.integers(1, 4))
def test_results_come_in_the_order_of_the_files(files, size):
    assert list(map_by_descent(bytes.upper, files, size)) == [file.upper() for file in files]


def test_relatives_come_side_by_side():
    files = [b"base\n\nleft\n\n1", b"base\n\nright\n\n2", b"base\n\nleft\n\n3", b"base\n\nright"]
    assert set(by_descent(files)[:2]) in ({0, 2}, {1, 3})


def test_an_error_reaches_the_caller():
    with pytest.raises(ValueError, match="invalid literal"):
        list(map_by_descent(int, [b"1", b"x"], 2))
