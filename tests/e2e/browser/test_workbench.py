import pytest
from playwright.sync_api import expect

from passavant_registry.actors import OWNER, Role
from passavant_registry.people import sessions
from passavant_registry.people.cookies import cookie
from passavant_registry.people.settings import PeopleSettings
from passavant_registry.traffic.crossings import list_traffic
from tests.registry.ui.kit import person
from tests.support.line import EMAIL, Line
from tests.support.running import eventually

pytestmark = pytest.mark.services


def test_from_a_cell_to_a_changed_live_call_and_back(own_gateway, agent, new_page):
    gateway = own_gateway.start()
    line = Line(gateway, agent, "routes")

    def signed_in(name, role):
        page = new_page(base_url=gateway.ui)
        secret = sessions.start_session(gateway.registry, person(gateway.registry, name, role), 3600)
        session = cookie(gateway.registry, PeopleSettings(), "session")
        page.context.add_cookies([{"name": session.name, "value": secret, "url": gateway.ui}])
        return page

    def address_crosses():
        gateway.settle()
        assert line.send(f"Write to {EMAIL}").status_code == 200
        return EMAIL.encode() in agent.received[-1].body

    assert not address_crosses()
    eventually(lambda: list_traffic(gateway.registry, OWNER))

    editor = signed_in("The editor", Role.POLICY_EDITOR)
    editor.goto("/policy")
    editor.get_by_role("link", name=f"EMAIL to {line.name}: redact").click()
    expect(editor.get_by_text('@id("default-redact")')).to_be_visible()
    editor.get_by_role("radio", name="Disclose").check()
    editor.get_by_role("button", name="Draft the rule").click()
    assert f'resource == Agent::"{line.name}"' in editor.get_by_label("Rules", exact=True).input_value()

    editor.get_by_role("button", name="Try a message").click()
    editor.get_by_label("A file to attach").set_input_files(
        {"name": "note.txt", "mimeType": "text/plain", "buffer": f"Write to {EMAIL}".encode()}
    )
    editor.get_by_role("button", name="Show what would cross").click()
    expect(editor.get_by_role("status")).to_contain_text("Allowed. 1 finding.")
    editor.get_by_role("button", name="Back to the draft").click()

    editor.get_by_role("button", name="Replay recorded calls").click()
    expect(editor.get_by_text("1 agent would newly see EMAIL.")).to_be_visible()
    editor.get_by_label("Reason").fill("It answers by mail.")
    editor.get_by_role("button", name="Ask for approval").click()
    expect(editor.get_by_text("Version 1 waits for a second person.")).to_be_visible()
    expect(editor.get_by_role("button", name="Put it in force")).to_have_count(0)
    assert not address_crosses()

    approver = signed_in("The approver", Role.APPROVER)
    approver.goto("/inbox")
    approver.get_by_role("link", name="Review version 1").click()
    approver.get_by_role("button", name="Put it in force").click()
    expect(approver.get_by_text("Version 1 is in force.")).to_be_visible()
    assert address_crosses()

    editor.reload()
    editor.get_by_role("button", name="Roll back to version 0").click()
    expect(editor.get_by_text("Version 2, which restores version 0, is in force.")).to_be_visible()
    assert not address_crosses()
