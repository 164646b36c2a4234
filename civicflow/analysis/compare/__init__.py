"""Compares places or categories: rates, ranks, change and trend."""
