"""The scrapers that a study declares: web pages, JSON APIs and open-data portals."""
