import csv
import io

import pytest

from passavant_audit.bundle import verify_bundle
from passavant_registry.actors import Role
from passavant_registry.errors import Conflict
from passavant_registry.fleet.shipping import open_log
from tests.registry.ui.kit import Browser, parsed, person, text_of

ANN = "ann@example.com"


@pytest.fixture
def browser(registry, edge):
    edge.call(f"<img src=x> write to {ANN}", disclosed=[("EMAIL", ANN)], task="t1")
    edge.call(agent="scorer", task="t2")
    edge.flush()
    return Browser(registry, person(registry, "Audrey", Role.AUDITOR))


def said(reply):
    return text_of(parsed(reply), ".//main")


def test_an_auditor_searches_exports_and_bundles(browser, registry, tmp_path):
    page = browser.page("/audit?data_class=email&since=2020-01-01")
    assert len(page.xpath("//tbody/tr")) == 1
    rows = csv.DictReader(io.StringIO(browser.get(page.xpath("//a[.='CSV']/@href")[0]).text))
    assert [(row["kind"], row["agent"]) for row in rows] == [("intent", "rates"), ("outcome", "rates")]
    (tmp_path / "b.zip").write_bytes(browser.press(page, "Download the bundle", evidence="on").content)
    assert verify_bundle(tmp_path / "b.zip", registry.keys.log_signer.verifier).evidence == 2
    assert "since" in text_of(browser.page("/audit?since=yesterday", 422), ".//main")


def test_evidence_opens_from_a_story_as_text(browser, edge):
    story = browser.page("/audit/story?term=t1")
    opened = parsed(browser.press(story, f"Open the evidence {edge.signer.name}:0"))
    assert f"<img src=x> write to {ANN}" in text_of(opened, ".//main")
    assert not opened.xpath("//main//img")


def test_an_erasure_is_shown_first_and_a_legal_hold_stops_it(browser):
    assert "broker → rates" in said(browser.submit("/audit/who-has", value=ANN.upper()))
    assert ANN in said(browser.submit("/audit/received", agent="rates", values="on"))
    browser.press(browser.page("/audit/legal-holds"), "Place it", name="case", reason="A suit", task="t1")
    assert "The legal hold case keeps 2" in said(browser.submit("/audit/erase", value=ANN))
    browser.press(browser.page("/audit/legal-holds"), "Lift case")
    preview = browser.submit("/audit/erase", value=ANN)
    assert "would destroy: evidence 1, fingerprint 1" in said(preview)
    assert "Destroyed: evidence 1" in said(browser.press(parsed(preview), "Erase"))
    assert "0 disclosures" in said(browser.submit("/audit/who-has", value=ANN, deep="on"))


def test_an_alarm_shows_until_it_is_dismissed(browser, registry, edge):
    with pytest.raises(Conflict):
        open_log(registry, edge.gateway, edge.signer.vkey, edge.signer.sign(type(edge.tree)()), 1)
    page = browser.page("/audit/logs")
    assert "shorter than what it has already shipped" in text_of(page, ".//main")
    assert "shorter" not in said(browser.press(page, "Dismiss it", reason="Its disk was restored."))
