import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

from napari_hueseg.core.blas import serial_blas


def test_the_limit_lasts_until_the_last_block_ends_in_any_order():
    def threads():
        return max(
            each["num_threads"] for each in threadpool_info() if np.__name__ in each["filepath"]
        )

    with threadpool_limits(2, "blas"):
        before, first, second = threads(), serial_blas(), serial_blas()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert threads() == 1
        second.__exit__(None, None, None)
        assert threads() == before
