"""Where plain HTTP keeps a token secret."""

import ipaddress


def is_loopback(host: str) -> bool:
    """By its spelling alone. A name that resolves to this machine today may not tomorrow."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
