import pytest

from tests.registry.records.kit import Witnessed


@pytest.fixture
def edge(registry):
    return Witnessed(registry)
