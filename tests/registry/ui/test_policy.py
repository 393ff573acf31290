import logging
from datetime import UTC, datetime, timedelta

import pytest

from passavant_registry.access import callers, policies
from passavant_registry.actors import OWNER, Role
from tests.registry.ui.kit import Browser, parsed, populate, text_of

EMAIL = "ines.moreau@courriel.example"
SOON = str((datetime.now(UTC) + timedelta(days=5)).date())


@pytest.fixture
def people(registry):
    return populate(registry)


@pytest.fixture
def editor(registry, people):
    return Browser(registry, people[Role.POLICY_EDITOR])


def press(browser, page, label, **typed):
    return parsed(browser.press(page, label, **typed))


def test_a_draft_gathers_cells_from_page_to_page(editor):
    cell = editor.page("/policy/cell?agent=rates&data_class=CARD")
    grid = press(editor, press(editor, cell, "Draft the rule", wanted="mask"), "See its grid")
    cell = press(editor, grid, "PHONE to insurer: redact")
    grid = press(editor, press(editor, cell, "Draft the rule", wanted="refuse"), "See its grid")
    changed = text_of(grid, "//button[contains(@class, 'changed')]")
    assert changed == "PHONE to insurer: refuse, changed CARD to rates: mask, changed"


def test_an_invalid_draft_shows_its_line_and_loses_nothing(editor, registry):
    typed = '\n\nforbid (principal, action in Action::"cross", resource)\nwhen { context.class == "EMIAL" };'
    reply = editor.press(editor.page("/policy/draft"), "Ask for approval", cedar=typed, reason="Mine")
    page = parsed(reply)
    assert reply.status_code == 422
    assert text_of(page, "//pre/span[@class='bad']").startswith("4 when")
    assert 'did you mean "EMAIL"?' in text_of(page, "//main")
    assert page.get_element_by_id("cedar").value.removeprefix("\n") == typed
    assert len(policies.list_policies(registry, OWNER)) == 2


def test_an_editor_who_was_overtaken_is_told_before_anything_is_proposed(editor, registry):
    page = editor.page("/policy/draft")
    policies.publish_policy(registry, OWNER, policies.PolicyDraft(cedar="// newer"))
    page = press(editor, page, "Ask for approval")
    assert "Version 3 came into force while you were editing" in text_of(page, "//main")
    assert "-// newer" in text_of(page, "//pre")
    assert len(policies.list_policies(registry, OWNER)) == 3


def test_a_pack_brings_its_cases_and_they_block_a_change_that_breaks_it(editor):
    page = press(editor, editor.page("/policy/draft"), "Add", pack="strict")
    assert "3 cases pass" in text_of(page, "//main")
    assert "A case fails: an e-mail" in text_of(press(editor, page, "Ask for approval", cedar=""), "//main")


def test_the_playground_shows_both_sides_and_keeps_nothing(editor, registry, caplog):
    caplog.set_level(logging.DEBUG)
    fields = {"csrf": editor.csrf, "agent": "rates", "message": f"<script>x</script> Write to {EMAIL}"}
    reply = editor.post("/policy/playground", data=fields, files={"file": ("a.csv", f"email\n{EMAIL}\n")})
    page = parsed(reply)
    sent, crossing = (text_of(page, f"//div[contains(@class, 'passage')]/div[{side}]") for side in (1, 2))
    assert (sent.count(EMAIL), crossing.count("[EMAIL_"), EMAIL in crossing) == (2, 2, False)
    assert text_of(page, "//td[@data-label='Rule']") == "default-redact default-redact"
    assert not page.xpath("//main//script")
    assert "no-store" in reply.headers["cache-control"]
    assert EMAIL not in caplog.text
    assert not any(
        EMAIL.encode() in file.read_bytes() for file in registry.folder.rglob("*") if file.is_file()
    )


def test_a_finding_in_traffic_leads_to_its_exception(editor, registry, people):
    [link, *_] = editor.page("/traffic?agent=insurer").xpath("//a[contains(@href, '/policy/finding')]/@href")
    page = press(editor, editor.page(link), "Ask for it", until=SOON, reason="It mails the quote.")
    assert "disclose EMAIL for insurer from broker at message.parts" in text_of(page, "//table")
    approver = Browser(registry, people[Role.APPROVER])
    assert "disclose EMAIL for insurer" in text_of(approver.page("/inbox"), "//main")
    assert "is active" in approver.submit("/policy/exceptions/approve", which="1").headers[
        "set-cookie"
    ].replace("%20", " ")


def test_monitor_mode_is_told_on_every_page(editor, registry, people):
    editor.press(
        editor.page("/policy/monitor?agent=rates"), "Ask for monitor mode", until=SOON, reason="A trial"
    )
    assert "Monitor mode is on" not in editor.get("/callers").text
    Browser(registry, people[Role.APPROVER]).submit("/policy/exceptions/approve", which="1")
    for path in ("/", "/agents", "/callers", "/policy"):
        assert "Monitor mode is on for rates" in text_of(editor.page(path), "//main")


def test_a_cell_tells_of_the_caller_who_gets_more(registry, editor):
    callers.add_caller(registry, OWNER, callers.CallerRequest(name="clerk"))
    cedar = 'permit (principal == Agent::"clerk", action == Action::"disclose", resource);'
    policies.publish_policy(registry, OWNER, policies.PolicyDraft(cedar=cedar))
    cell = editor.page("/policy/cell?agent=rates&data_class=CARD")
    assert "from clerk" in text_of(cell, "//main")
    assert "grid/rates/CARD/no-more" in text_of(
        press(editor, cell, "Draft the rule", wanted="redact"), "//main"
    )
