"""What Alembic runs, both to upgrade a database and to write a new revision."""

from alembic import context

from civicflow.storage.database import FORMAT_TABLE

given = context.config.attributes
context.configure(given["connection"], version_table=FORMAT_TABLE, **given.get("options", {}))
context.run_migrations()
