"""The server's database, on SQLite or PostgreSQL. All its SQL is in this package."""

from sqlalchemy import Connection

from edge_agoe.server.store.files import Files
from edge_agoe.server.store.images import Images
from edge_agoe.server.store.models import Models
from edge_agoe.server.store.operators import Operators
from edge_agoe.server.store.releases import Releases
from edge_agoe.server.store.sightings import Sightings
from edge_agoe.server.store.stations import Stations
from edge_agoe.server.store.surveys import Surveys


class Store:
    """One transaction. Whatever writes for a station first locks that station's row."""

    def __init__(self, connection: Connection) -> None:
        self.files = Files(connection)
        self.images = Images(connection)
        self.models = Models(connection)
        self.operators = Operators(connection)
        self.releases = Releases(connection)
        self.sightings = Sightings(connection)
        self.stations = Stations(connection)
        self.surveys = Surveys(connection)
