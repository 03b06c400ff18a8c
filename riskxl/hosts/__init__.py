"""Adapters and add-ins for Excel and LibreOffice."""

import gc

_GC_THRESHOLD = 100_000  # Net allocations between collections. Tuned.


def raise_gc_threshold() -> None:
    """Make garbage collection less frequent. Only riskxl's own processes call this.

    riskxl allocates many long-lived objects and few cycles. At the default threshold the collector
    traverses them repeatedly, so that time grows faster than the size of the input.
    """
    gc.set_threshold(_GC_THRESHOLD)
