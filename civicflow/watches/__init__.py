"""Watches: the rows of a table that the desk wants to hear of."""
