"""The tables' columns, for queries. `migrations/` defines them. Times are Unix seconds."""

from sqlalchemy import Connection, TableClause, column, table
from sqlalchemy.dialects import postgresql, sqlite


class Table:
    """The queries of one subject, within a transaction."""

    def __init__(self, connection: Connection) -> None:
        self._db = connection

    def _insert(self, into: TableClause) -> postgresql.Insert | sqlite.Insert:
        """One that can be told what to do on a conflict."""
        is_postgresql = self._db.dialect.name == "postgresql"
        return postgresql.insert(into) if is_postgresql else sqlite.insert(into)


def _table(name: str, columns: str) -> TableClause:
    return table(name, *map(column, columns.split()))


keys = _table("keys", "name seed")
# `token_hash` is null once revoked. `report` is the latest, as JSON, less its models and images,
# and `troubled` is 1 if it gave cause for concern. `identity` is of the device that has the token.
stations = _table(
    "stations",
    "id name token_hash public_key stored_bytes last_contact report report_hash troubled identity",
)
# A row for each model with each head that it has had. None is ever deleted. `report` is the number
# of the latest that named it.
models = _table("models", "id station key model backbone manifest report received_at")
# What the object store holds whole.
files = _table("files", "sha256 size")
# What a station's latest report named and the store lacked. A station can upload nothing else.
needs = _table("needs", "station sha256 size held")
# Here, and not on a replica's disk, so that any replica can go on with an upload.
pieces = _table("pieces", "station sha256 start data")
images = _table("images", "id station sha256 record")
# `offer` is for a station whose labels are not in the release's head.
releases = _table("releases", "number offer published_at made_from")
# For each station whose labels are in a release's head: the head without them.
release_heads = _table("release_heads", "release station head")
operators = _table("operators", "name password_hash")
logins = _table("logins", "cookie_hash operator expires_at")
# One for each device that a station has been. `as_of` is when it was last known to be current.
surveys = _table("surveys", "id station identity revision as_of behind unread")
survey_rows = _table("survey_rows", "survey kind number record")
# The next four are made from those rows, so that the species page need not read them. A species is
# a station's name for it, a semicolon and its scientific name.
sites = _table("sites", "survey site")
sightings = _table("sightings", "survey site species moment animals confirmed")
species_days = _table("species_days", "species day confirmed unconfirmed")
species = _table("species", "species surveys")
merges = _table("merges", "name target")
