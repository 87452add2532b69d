"""Who gets the cores. A thread of a pool has one, since the pool fills them all. Any other caller has all."""

import threading
from concurrent.futures import ThreadPoolExecutor

_this_thread = threading.local()


def model_pool(threads: int, name: str) -> ThreadPoolExecutor:
    """For running models on many images at once."""
    return ThreadPoolExecutor(threads, name, initializer=setattr, initargs=(_this_thread, "is_pooled", True))


def is_pooled() -> bool:
    return getattr(_this_thread, "is_pooled", False)
