import uuid

import psycopg
import pytest

from benchmarks.fleet.services import BUCKET


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def storage(request):
    """SQLite and a folder, and then an empty PostgreSQL database and S3 prefix."""
    if request.param == "sqlite":
        return {}
    url, name = request.getfixturevalue("services"), f"test_{uuid.uuid4().hex}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"create database {name}")
    return {"database": f"{url.rpartition('/')[0]}/{name}", "bucket": f"s3://{BUCKET}/{name}"}
