from tests.scrapers.conftest import empty_database, gather, server  # noqa: F401
