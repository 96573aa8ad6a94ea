"""The tables that a station and a server both write: effort, records, histories and rates."""
