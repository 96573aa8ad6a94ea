"""SQLite holds the truth, and all the SQL is in this package."""

from pathlib import Path

from edge_agoe.store.alerts import Alerts
from edge_agoe.store.cards import Cards
from edge_agoe.store.clocks import Clocks
from edge_agoe.store.copies import Copies
from edge_agoe.store.crops import Crops
from edge_agoe.store.database import Database
from edge_agoe.store.deployment_changes import DeploymentChanges
from edge_agoe.store.deployments import Deployments
from edge_agoe.store.detections import Detections
from edge_agoe.store.embeddings import Embeddings
from edge_agoe.store.events import GAP_SECONDS, Events
from edge_agoe.store.files import Files
from edge_agoe.store.heads import Heads
from edge_agoe.store.images import Images
from edge_agoe.store.labels import Labels
from edge_agoe.store.metadata import Metadata
from edge_agoe.store.models import Models
from edge_agoe.store.outbox import Outbox, SurveyOutbox, SyncState
from edge_agoe.store.predictions import Predictions
from edge_agoe.store.queue import Queue
from edge_agoe.store.records import Records
from edge_agoe.store.renames import Renames
from edge_agoe.store.rounds import Rounds
from edge_agoe.store.second_look import SecondLookState
from edge_agoe.store.skipping import Skipping
from edge_agoe.store.summaries import Summaries
from edge_agoe.store.waiting import Waiting
from edge_agoe.store.zero_shot import ZeroShot


class Store:
    """Every write happens inside `with store.transaction():`, one fact to a transaction."""

    def __init__(self, path: Path, event_gap: float = GAP_SECONDS, *, alone: bool = False) -> None:
        database = Database(path, alone=alone)
        self.transaction = database.transaction
        self.close = database.close
        self.first_fault = database.first_fault
        self.known_damage = database.known_damage
        self.require_whole = database.require_whole
        self.copy_to = database.copy_to
        self.used_bytes = database.used_bytes
        self.shrink_to = database.shrink_to
        self.alerts = Alerts(database)
        self.cards = Cards(database)
        self.clocks = Clocks(database)
        self.copies = Copies(database)
        self.crops = Crops(database)
        self.deployment_changes = DeploymentChanges(database)
        self.deployments = Deployments(database)
        self.detections = Detections(database)
        self.embeddings = Embeddings(database)
        self.events = Events(database, event_gap)
        self.files = Files(database)
        self.heads = Heads(database)
        self.images = Images(database, self.events)
        self.labels = Labels(database)
        self.second_look = SecondLookState(database)
        self.metadata = Metadata(database)
        self.models = Models(database)
        self.outbox = Outbox(database)
        self.predictions = Predictions(database)
        self.queue = Queue(database)
        self.records = Records(database)
        self.renames = Renames(database)
        self.rounds = Rounds(database)
        self.skipping = Skipping(database)
        self.summaries = Summaries(database)
        self.survey_outbox = SurveyOutbox(database)
        self.sync = SyncState(database)
        self.waiting = Waiting(database)
        self.zero_shot = ZeroShot(database)
