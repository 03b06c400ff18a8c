import threading

from riskxl.numerics.threads import map_in_threads


def test_results_are_ordered_and_computed_in_worker_threads():
    results = list(map_in_threads(lambda n: (n * n, threading.get_ident()), range(20), 3))
    assert [square for square, _ in results] == [n * n for n in range(20)]
    assert threading.get_ident() not in {thread_id for _, thread_id in results}


def test_map_is_serial_where_threads_cannot_start(monkeypatch):
    def raise_start_error(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", raise_start_error)
    assert list(map_in_threads(abs, [-1, -2, 3])) == [1, 2, 3]
