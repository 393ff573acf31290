import pytest

from passavant_registry.fleet.snapshots import current_snapshot
from tests.support.line import Line
from tests.support.running import Running, free_port
from tests.support.stub_agent import StubAgent


@pytest.fixture(scope="session")
def serving(tmp_path_factory):
    port = free_port()  # its public address, for notifications, is simply where it listens
    running = Running(tmp_path_factory.mktemp("shared") / "home")
    running.start("--public-url", f"http://127.0.0.1:{port}", ports=(0, port, 0))
    yield running
    running.stop()


@pytest.fixture
def gateway(serving):
    """One gateway serves many tests, each with agents of its own. Policy goes back to the default."""
    yield serving
    for agent in current_snapshot(serving.registry).agents:  # a later test's agent may get the same port
        serving.revoke(agent.party.name)
    if serving.policy_changed:
        serving.publish()


@pytest.fixture
def own_gateway(tmp_path):
    """Not yet started: for a test that needs other options, or that kills it."""
    running = Running(tmp_path / "home")
    yield running
    if running.process:
        running.stop()


@pytest.fixture(params=["proxy", "routes"])
def door(request):
    return request.param


@pytest.fixture
def agent():
    stub = StubAgent()
    yield stub
    stub.close()


@pytest.fixture
def line(gateway, agent, door):
    opened = Line(gateway, agent, door)
    yield opened
    opened.client.close()
