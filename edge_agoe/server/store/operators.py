"""Who may see the operator's page, and who is logged in."""

import time

from sqlalchemy import delete, insert, select

from edge_agoe.server.store.tables import Table, logins, operators


class Operators(Table):
    def put(self, name: str, password_hash: str) -> None:
        self.remove(name)
        self._db.execute(insert(operators).values(name=name, password_hash=password_hash))

    def remove(self, name: str) -> bool:
        """Their logins end too."""
        return bool(self._db.execute(delete(operators).where(operators.c.name == name)).rowcount)

    def any(self) -> bool:
        return self._db.scalar(select(operators.c.name).limit(1)) is not None

    def log_in(self, name: str, password_hash: str, cookie_hash: str, seconds: int) -> bool:
        """False if the password is not theirs."""
        owner = select(operators.c.name).where(operators.c.password_hash == password_hash)
        if self._db.scalar(owner) != name:
            return False
        now = int(time.time())
        self._db.execute(delete(logins).where(logins.c.expires_at <= now))
        login = {"cookie_hash": cookie_hash, "operator": name, "expires_at": now + seconds}
        self._db.execute(insert(logins), login)
        return True

    def log_out(self, cookie_hash: str) -> None:
        self._db.execute(delete(logins).where(logins.c.cookie_hash == cookie_hash))

    def logged_in(self, cookie_hash: str) -> str | None:
        valid = logins.c.cookie_hash == cookie_hash, logins.c.expires_at > int(time.time())
        name: str | None = self._db.scalar(select(logins.c.operator).where(*valid))
        return name
