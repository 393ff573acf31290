import pytest


@pytest.fixture
def logs(cli):
    """The log folder of the home that `cli` acts on."""
    (cli.home / "logs").mkdir(parents=True)
    return cli.home / "logs"
