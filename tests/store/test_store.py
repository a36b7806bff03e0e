import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

import podium.app.wiring  # noqa: F401 (declares every table)
from podium.contracts.errors import PodiumError
from podium.store.database import SCHEMA_VERSION, Database
from podium.store.encryption import Cipher
from podium.store.schema import metadata, now, workspaces

NOTHING = "[{ name: go, on: manual, steps: [{ type: command, command: ['true'] }] }]"


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path):
    url = (
        f"sqlite:///{tmp_path}/db" if request.param == "sqlite" else request.getfixturevalue("new_postgres_database")()
    )
    database = Database(sa.make_url(url))
    database.migrate()
    yield database
    database.writer.dispose()


def test_the_migrations_build_the_schema_that_the_code_declares(database):
    assert database.read(lambda db: compare_metadata(MigrationContext.configure(db), metadata)) == []
    assert database.read(lambda db: MigrationContext.configure(db).get_current_revision()) == SCHEMA_VERSION
    assert [name for name, table in metadata.tables.items() if "workspace_id" not in table.c] == ["workspaces"]


def test_a_write_that_fails_takes_no_other_with_it(database):
    def write(number):
        def work(tx):
            tx.execute(workspaces.insert().values(id=str(number), key_check=b"", created_at=now()))
            return 1 // (number % 2)

        return database.write(work)

    with ThreadPoolExecutor(8) as pool:
        failed = [future.exception() is not None for future in [pool.submit(write, number) for number in range(200)]]

    assert failed == [True, False] * 100
    assert set(database.read(lambda db: db.scalars(sa.select(workspaces.c.id)).all())) == set(
        map(str, range(1, 200, 2))
    )


def test_a_sealed_value_opens_only_unaltered_in_its_place_with_its_key():
    cipher = Cipher("k" * 32)
    sealed = cipher.seal(b"text", "here")

    assert cipher.open(sealed, "here") == b"text"
    assert sealed != cipher.seal(b"text", "here")
    altered = [(cipher, sealed[:at] + bytes([sealed[at] ^ 1]) + sealed[at + 1 :], "here") for at in range(len(sealed))]
    for opener, value, place in [
        (cipher, sealed, "there"),
        (Cipher("x" * 32), sealed, "here"),
        (cipher, b"", "here"),
        *altered,
    ]:
        with pytest.raises(PodiumError):
            opener.open(value, place)


def test_the_first_start_makes_private_files_even_in_an_open_folder(podium):
    podium.data.mkdir(0o755)
    podium.configure(NOTHING)
    podium.serve().wait(podium.start("go"), "ok")

    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in podium.data.iterdir() if path.stat().st_size}
    assert modes["secret.key"] == modes["admin-token"] == modes["podium.db"] == 0o600
    assert not any(mode & 0o077 for mode in modes.values())


def test_a_wrong_or_missing_key_is_a_clear_error_that_harms_nothing(podium):
    podium.configure(NOTHING)
    run_id = podium.run("go")["id"]
    key = (podium.data / "secret.key").read_text()
    (podium.data / "secret.key").unlink()

    assert "its key is gone" in podium.cli("runs", code=1).stderr
    podium.env["PODIUM_SECRET_KEY"] = "x" * 40
    assert "not the key that the database was made with" in podium.cli("runs", code=1).stderr
    podium.env["PODIUM_SECRET_KEY"] = key
    assert run_id in podium.cli("runs").stdout


def test_commands_that_start_together_on_a_new_folder_all_run(podium):
    podium.configure(NOTHING)
    with ThreadPoolExecutor(4) as pool:
        assert len({run["id"] for run in pool.map(podium.run, ["go"] * 4)}) == 4
