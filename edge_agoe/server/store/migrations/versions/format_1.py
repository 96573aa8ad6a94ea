"""The first format. A released migration never changes: add the next one beside it."""

from alembic import op
from sqlalchemy import BigInteger, Column, ForeignKey, Integer, LargeBinary, Text, UniqueConstraint

revision = "1"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "keys", Column("name", Text, primary_key=True), Column("seed", LargeBinary, nullable=False)
    )
    op.create_table(
        "stations",
        Column("id", Integer, primary_key=True),
        Column("name", Text, nullable=False, unique=True),
        Column("token_hash", Text, unique=True),
        Column("public_key", Text, nullable=False, unique=True),
        Column("stored_bytes", BigInteger, nullable=False),
        Column("last_contact", BigInteger),
        Column("report", Text),
        Column("report_hash", Text),
        Column("troubled", Integer, nullable=False),
    )
    op.create_table(
        "models",
        Column("id", Integer, primary_key=True),
        Column("station", Integer, ForeignKey("stations.id"), nullable=False),
        Column("key", Text, nullable=False),
        Column("model", Text, nullable=False),
        Column("backbone", Text, nullable=False, index=True),
        Column("manifest", Text, nullable=False),
        Column("report", BigInteger, nullable=False),
        Column("received_at", BigInteger, nullable=False),
        UniqueConstraint("station", "key"),
    )
    op.create_table(
        "files",
        Column("sha256", Text, primary_key=True),
        Column("size", BigInteger, nullable=False),
    )
    op.create_table(
        "needs",
        Column("station", Integer, ForeignKey("stations.id"), primary_key=True),
        Column("sha256", Text, primary_key=True),
        Column("size", BigInteger, nullable=False),
        Column("held", BigInteger, nullable=False),
    )
    op.create_table(
        "pieces",
        Column("station", Integer, ForeignKey("stations.id"), primary_key=True),
        Column("sha256", Text, primary_key=True),
        Column("start", BigInteger, primary_key=True),
        Column("data", LargeBinary, nullable=False),
    )
    op.create_table(
        "images",
        Column("id", Integer, primary_key=True),
        Column("station", Integer, ForeignKey("stations.id"), nullable=False),
        Column("sha256", Text, nullable=False),
        Column("record", Text, nullable=False),
        UniqueConstraint("station", "sha256"),
    )
    op.create_table(
        "releases",
        Column("number", Integer, primary_key=True, autoincrement=False),
        Column("offer", Text, nullable=False),
        Column("published_at", BigInteger, nullable=False),
    )
    op.create_table(
        "release_heads",
        Column("release", Integer, ForeignKey("releases.number"), primary_key=True),
        Column("station", Integer, ForeignKey("stations.id"), primary_key=True),
        Column("head", Text),
    )
    op.create_table(
        "operators",
        Column("name", Text, primary_key=True),
        Column("password_hash", Text, nullable=False),
    )
    op.create_table(
        "logins",
        Column("cookie_hash", Text, primary_key=True),
        Column("operator", Text, ForeignKey("operators.name", ondelete="cascade"), nullable=False),
        Column("expires_at", BigInteger, nullable=False),
    )
