"""One thread for the heads' arithmetic. Its matrices are small, and more threads only spin."""

from contextlib import AbstractContextManager

import numpy  # noqa: F401  The controller finds only the libraries that are loaded.
from threadpoolctl import ThreadpoolController

_controller = ThreadpoolController()


def one_blas_thread() -> AbstractContextManager[object]:
    """It takes effect at once, for the whole process. Under `with`, it ends with the block."""
    limit: AbstractContextManager[object] = _controller.limit(limits=1, user_api="blas")
    return limit
