"""Whether ONNX Runtime survives on this machine's cores. Run as a program, it starts a session.

Some releases abort on Arm when a power mode has taken cores offline: see its issues 24092, 24221
and 25103. No process can catch that, so it is tried in another.
"""

import signal
import subprocess
import sys

from edge_agoe.doctor.finding import Finding, failure


def check_for_abort() -> Finding | None:
    code = subprocess.run([sys.executable, "-m", __name__], capture_output=True).returncode
    if code >= 0:
        return None
    return failure(
        "providers",
        f"ONNX Runtime ends its process as it starts: {signal.strsignal(-code)}.",
        "Install another release of it, or choose a power mode that keeps every core online.",
    )


if __name__ == "__main__":
    from onnx import parser

    from edge_agoe.models.providers import CPU, open_session

    _TEXT = '<ir_version: 8, opset_import: ["": 17]> g (float[1] x) => (float[1] y) {y = Relu(x)}'
    open_session(parser.parse_model(_TEXT).SerializeToString(), [CPU])
