"""Stations' surveys, the station that a token belongs to, and what a release was made from."""

from alembic import op
from sqlalchemy import BigInteger, Column, ForeignKey, Index, Integer, Text, UniqueConstraint

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.add_column("stations", Column("identity", Text))
    op.add_column("releases", Column("made_from", Text))
    op.create_table(
        "surveys",
        Column("id", Integer, primary_key=True),
        Column("station", Integer, ForeignKey("stations.id"), nullable=False),
        Column("identity", Text, nullable=False),
        Column("revision", Text, nullable=False),
        Column("as_of", BigInteger, nullable=False),
        Column("behind", Integer, nullable=False),
        Column("unread", Integer, nullable=False),
        UniqueConstraint("station", "identity"),
    )
    op.create_table(
        "survey_rows",
        Column("survey", Integer, ForeignKey("surveys.id"), primary_key=True),
        Column("kind", Text, primary_key=True),
        Column("number", Integer, primary_key=True),
        Column("record", Text, nullable=False),
    )
    op.create_table(
        "sites",
        Column("survey", Integer, ForeignKey("surveys.id"), primary_key=True),
        Column("site", Text, primary_key=True),
    )
    op.create_table(
        "sightings",
        Column("survey", Integer, nullable=False),
        Column("site", Text, nullable=False),
        Column("species", Text, nullable=False),
        Column("moment", BigInteger, nullable=False),
        Column("animals", BigInteger),
        Column("confirmed", Integer, nullable=False),
        Index("sightings_by_site", "survey", "site"),
        Index("sightings_by_species", "species", "survey", "site", "moment"),
        Index("sightings_by_time", "species", "moment"),
    )
    op.create_table(
        "species_days",
        Column("species", Text, primary_key=True),
        Column("day", BigInteger, primary_key=True),
        Column("confirmed", BigInteger, nullable=False),
        Column("unconfirmed", BigInteger, nullable=False),
    )
    op.create_table(
        "species",
        Column("species", Text, primary_key=True),
        Column("surveys", Integer, nullable=False),
    )
    op.create_table(
        "merges", Column("name", Text, primary_key=True), Column("target", Text, nullable=False)
    )
