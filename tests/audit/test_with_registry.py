"""The commands on a home whose real registry holds its own log and copies of the gateways'."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from passavant.home import Home
from passavant_audit.log import Log
from passavant_registry.actors import OWNER
from passavant_registry.fleet.gateways import OWN_GATEWAY, GatewayRequest, add_gateway, own_gateway_token
from passavant_registry.fleet.shipping import open_log, take_batch
from passavant_registry.registry import SQLITE_FILE, Registry
from tests.audit.helpers import intent


@pytest.fixture
async def names(cli, logs, tmp_path):
    """Of three logs: the home's own, one shipped from elsewhere, and one elsewhere that is still empty."""

    async def ship(folder, gateway, calls):
        log = Log.open(folder)
        open_log(registry, gateway, log.vkey, log.first_checkpoint, 0)
        for index in range(calls):
            await log.record(intent(task_id="task"))
            take_batch(registry, gateway, log.name, await log.read(index))
        await log.close()
        return log.name

    with closing(Registry(Home(cli.home).registry)) as registry:
        own_gateway_token(registry)
        add_gateway(registry, OWNER, GatewayRequest(name="far"))
        return [
            await ship(logs, OWN_GATEWAY, 3),
            await ship(tmp_path / "far", "far", 2),
            await ship(tmp_path / "idle", "far", 0),
        ]


def test_each_entry_is_seen_once_wherever_it_is_kept(cli, names, tmp_path):
    records = [json.loads(line) for line in cli("audit", "export").stdout.splitlines()]
    assert [sum(record["log"] == name for record in records) for name in names] == [3, 2, 0]
    assert len(json.loads(cli("audit", "show", "task", "--json").stdout)) == 5
    assert len(cli("audit", "verify").stdout.splitlines()) == 4
    cli("audit", "export", "--format", "log", "--out", tmp_path / "out")
    [key] = (tmp_path / "out").glob("registry-*/vkey")
    cli("audit", "verify", tmp_path / "out", "--key", key.read_text())


def test_deleting_every_folder_shows_though_the_registry_has_a_copy(cli, logs, names):
    shutil.rmtree(logs)
    assert f"{names[0]}: the whole log is missing" in cli("audit", "verify", status=1).stdout


def test_an_act_removed_from_the_database_is_located(cli, names):
    with closing(sqlite3.connect(Home(cli.home).registry / SQLITE_FILE)) as database, database:
        database.execute("DELETE FROM act WHERE position = 1")
    assert "entry 1 was removed" in cli("audit", "verify", status=1).stdout
