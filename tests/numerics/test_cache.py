import numpy as np

from riskxl.numerics.cache import MAX_CACHE_BYTES, clear_caches, get_cache_size, memoize


def test_keyword_arguments_are_part_of_the_key():
    calls = []

    @memoize
    def multiply(value, factor=1):
        calls.append((value, factor))
        return value * factor

    results = [multiply(2, factor=3), multiply(2, factor=4), multiply(2), multiply(2, factor=3)]
    assert results == [6, 8, 2, 6]
    assert calls == [(2, 3), (2, 4), (2, 1)]


def test_eviction_respects_the_bound_and_retains_referenced_entries():
    clear_caches()
    calls = []
    record_call = memoize(calls.append, get_size=lambda _: MAX_CACHE_BYTES // 10)
    for key in range(1, 50):
        record_call(0)
        record_call(key)
        assert 0 < get_cache_size() <= MAX_CACHE_BYTES
    record_call(1)
    assert (calls.count(0), calls.count(1)) == (1, 2)
    clear_caches()


def test_oversized_result_is_returned_but_not_cached():
    clear_caches()
    build_array = memoize(lambda: np.broadcast_to(0.0, MAX_CACHE_BYTES))
    assert len(build_array()) == MAX_CACHE_BYTES
    assert get_cache_size() == 0
