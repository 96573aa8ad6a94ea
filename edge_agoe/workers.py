"""The threads that read, decode and embed. All three release the interpreter's lock."""

import os
from concurrent.futures import ThreadPoolExecutor

# Each holds a frame and a network's activations, so more would cost more memory than they earn.
MOST_WORKERS = 4
# They give way to the thread that records their work, or on two cores they would wait for it.
_NICENESS = 4

workers = ThreadPoolExecutor(
    min(MOST_WORKERS, len(os.sched_getaffinity(0))), "worker", os.nice, (_NICENESS,)
)
