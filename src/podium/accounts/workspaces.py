import sqlalchemy as sa

from podium.store.encryption import Cipher
from podium.store.schema import now, workspaces

DEFAULT = "default"


def exists(db: sa.Connection, workspace: str) -> bool:
    return db.scalar(sa.select(workspaces.c.id).filter_by(id=workspace)) is not None


def create(tx: sa.Connection, workspace: str, cipher: Cipher) -> None:
    tx.execute(workspaces.insert().values(id=workspace, key_check=cipher.seal(b"", workspace), created_at=now()))


def check_key(db: sa.Connection, workspace: str, cipher: Cipher) -> None:
    cipher.open(db.execute(sa.select(workspaces.c.key_check).filter_by(id=workspace)).scalar_one(), workspace)
