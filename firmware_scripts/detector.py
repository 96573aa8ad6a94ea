"""Downloads the wheel that holds the default detector, for a bundle. Only Python itself is needed.

`edge-agoe init --detector` takes the wheel as it is.
"""

import hashlib
import os
import sys
import urllib.request
from pathlib import Path

WHEEL_URL = (
    "https://files.pythonhosted.org/packages/6d/02/"
    "e7abffcda7b6e141f89c837a9c87b47afab3b8a68328a09d2d53f7c0e1b1/zamba-2.7.2-py3-none-any.whl"
)
WHEEL_SHA256 = "9683e004af3219635937d2a854b4443fe51527e242b2f3602267159a039571c6"


def download(target: Path, url: str = WHEEL_URL) -> None:
    if os.environ.get("HF_HUB_OFFLINE", "").lower() in ("1", "on", "yes", "true"):
        sys.exit("HF_HUB_OFFLINE is set, so the detector is not downloaded.")
    try:
        with urllib.request.urlopen(url, timeout=20) as response:
            wheel = response.read()
    except OSError as error:
        sys.exit(f"The detector's download failed: {error}.")
    if hashlib.sha256(wheel).hexdigest() != WHEEL_SHA256:
        sys.exit("The detector's download does not have the published SHA-256.")
    target.write_bytes(wheel)


if __name__ == "__main__":
    download(Path(sys.argv[1]))
