"""Every version's installer reads the database's format under this name, so it must not move."""

from edge_agoe.store.schema import VERSION

__all__ = ["VERSION"]
