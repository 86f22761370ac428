"""Alembic runs this inside the transaction of `Database.prepare`."""

from alembic import context

from mlflow_bym2.registry.tables import REVISION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=REVISION_TABLE)
context.run_migrations()
