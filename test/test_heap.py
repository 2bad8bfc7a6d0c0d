import mmap
from unittest import mock

from fiery_ros import heap


def test_memory_is_released_soon_once_it_has_grown_and_otherwise_rarely(monkeypatch):
    trim, clock = mock.Mock(), mock.Mock(return_value=0)
    monkeypatch.setattr(heap, "_trim", trim)
    monkeypatch.setattr(heap, "monotonic", clock)
    release_if_due = heap.releasing_regularly()

    def releases_at(time_s, extra_mb):
        clock.return_value, before = time_s, trim.call_count
        with mmap.mmap(-1, extra_mb << 20, mmap.MAP_PRIVATE | mmap.MAP_POPULATE):
            release_if_due()
        return trim.call_count > before

    # A start that is high, as with a backlog of images, does not become the measure.
    calls = [(1, 256), (2, 1), (3, 256), (3.1, 256), (4, 1), (14, 1)]
    assert [time_s for time_s, extra_mb in calls if releases_at(time_s, extra_mb)] == [3, 14]
