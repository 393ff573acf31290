import pytest


@pytest.fixture(autouse=True)
def ocr_only_where_asked(request, monkeypatch):
    if not request.node.get_closest_marker("services"):
        monkeypatch.setenv("PATH", "")
