import mmap
from unittest import mock

from fiery_ros import heap


def test_memory_is_released_only_once_it_has_grown_and_not_at_each_call(monkeypatch):
    trim, clock = mock.Mock(), mock.Mock(return_value=0)
    monkeypatch.setattr(heap, "_trim", trim)
    monkeypatch.setattr(heap, "monotonic", clock)
    release_if_grown = heap.releasing_on_growth()
    clock.return_value = 10
    for _ in range(2):
        release_if_grown()
    assert not trim.called

    with mmap.mmap(-1, 256 << 20, mmap.MAP_PRIVATE | mmap.MAP_POPULATE):
        for _ in range(2):
            release_if_grown()

    assert trim.call_count == 1
