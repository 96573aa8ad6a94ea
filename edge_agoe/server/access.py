"""Stations' tokens and operators' passwords. Only their hashes are stored.

The server makes every secret, from 128 random bits or more, so a plain SHA-256 cannot be reversed.
"""

import hashlib
import secrets
import unicodedata

from edge_agoe.errors import Refusal
from edge_agoe.protocol.signing import Token
from edge_agoe.server.fleet import Fleet
from edge_agoe.server.store import Store
from edge_agoe.server.store.stations import StationRecord

MAX_NAME = 100
LOGIN_SECONDS = 12 * 3600


def add_station(fleet: Fleet, name: str, *, new_token: bool = False) -> str:
    """Returns its token, which is not kept."""
    token = Token.new(fleet.signer.public_key)
    with fleet.database.transaction() as store:
        keys = _hashed(token.text), token.signer.public_key
        if new_token:
            store.stations.set_token(station_named(store, name).id, *keys)
        elif store.stations.find(name=_tidy(name)):
            raise Refusal(
                f"There is already a station {name!r}. To replace its token, add --new-token."
            )
        else:
            store.stations.add(_tidy(name), *keys)
    return token.text


def revoke(fleet: Fleet, name: str) -> None:
    with fleet.database.transaction() as store:
        store.stations.revoke(station_named(store, name).id)


def station_named(store: Store, name: str) -> StationRecord:
    if not (station := store.stations.find(name=_tidy(name))):
        raise Refusal(f"There is no station {name!r}. `edge-agoe server stations` lists them.")
    return station


def station_with(fleet: Fleet, token: str) -> StationRecord | None:
    with fleet.database.transaction() as store:
        return store.stations.find(token_hash=_hashed(token))


def add_operator(fleet: Fleet, name: str) -> str:
    """Returns a new password. An earlier one stops working, and so do its logins."""
    password = secrets.token_hex(16)
    with fleet.database.transaction() as store:
        store.operators.put(_tidy(name), _hashed(password))
    return password


def remove_operator(fleet: Fleet, name: str) -> None:
    with fleet.database.transaction() as store:
        if not store.operators.remove(_tidy(name)):
            raise Refusal(f"There is no operator {name!r}. Check the spelling.")


def log_in(fleet: Fleet, name: str, password: str) -> str | None:
    """Returns the login's cookie."""
    cookie = secrets.token_urlsafe(32)
    hashes = _hashed(password.strip()), _hashed(cookie)
    with fleet.database.transaction() as store:
        return cookie if store.operators.log_in(_composed(name), *hashes, LOGIN_SECONDS) else None


def form_token(cookie: str) -> str:
    """For the page's forms. Another site can make a browser send the cookie, but cannot read it."""
    return _hashed(f"form {cookie}")


def log_out(fleet: Fleet, cookie: str) -> None:
    with fleet.database.transaction() as store:
        store.operators.log_out(_hashed(cookie))


def operator_with(fleet: Fleet, cookie: str) -> str | None:
    with fleet.database.transaction() as store:
        return store.operators.logged_in(_hashed(cookie))


def _hashed(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip()


def _tidy(name: str) -> str:
    name = _composed(name)
    if not (0 < len(name) <= MAX_NAME and name.isprintable()):
        raise Refusal(f"A name is 1 to {MAX_NAME} printable characters, and {name[:40]!r} is not.")
    return name
