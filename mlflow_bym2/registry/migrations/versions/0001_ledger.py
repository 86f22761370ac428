"""The ledger, each model's state, the copies of model files and the folders that hold the originals."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    def required(**kinds: sa.types.TypeEngine) -> list[sa.Column]:
        return [sa.Column(name, kind, nullable=False, autoincrement=False) for name, kind in kinds.items()]

    name, digest, number, text, flag = sa.String(256), sa.String(64), sa.Integer(), sa.Text(), sa.Boolean()
    key = sa.PrimaryKeyConstraint
    op.create_table(
        "bym2_events",
        *required(name=name, seq=number, at=sa.String(32), actor=name, authenticated=flag, action=sa.String(32)),
        sa.Column("version", number),
        *required(reason=text, details=text, previous=digest, hash=digest),
        key("name", "seq"),
    )
    op.create_index("bym2_events_by_version", "bym2_events", ["name", "version", "seq"])
    op.create_table("bym2_models", *required(name=name, unlocked=flag, state=text), key("name"))
    op.create_table("bym2_files", *required(sha256=digest, content=sa.LargeBinary()), key("sha256"))
    op.create_table(
        "bym2_folders", *required(path=sa.String(500), name=name, version=number), key("path", "name", "version")
    )
