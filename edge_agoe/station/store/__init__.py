"""Kept for installers. The store itself is `edge_agoe.store`."""
