"""Prepares tables: the operations and queries under `[tables.NAME]`."""
