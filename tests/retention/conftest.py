from tests.scrapers.conftest import gather, server  # noqa: F401
