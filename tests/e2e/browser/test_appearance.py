"""Every page, as a laptop and a phone draw it, by day and by night."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from passavant_registry.people.sessions import sign_in_link
from passavant_registry.registry import Registry
from tests.registry.kit import ask, card, serving
from tests.registry.ui.kit import PAGES, populate, skill

pytestmark = pytest.mark.services

AXE = Path(__file__).with_name("node_modules") / "axe-core/axe.min.js"
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    registry = Registry(tmp_path_factory.mktemp("site"))
    populate(registry)
    word = "W" * 300
    wide = card(f"https://wide.example/{word}", name=word, description=word, skills=[skill(word, word, word)])
    ask(registry, "w" * 63, document=wide, purpose=word)
    with serving(registry) as url:
        yield registry, url


@pytest.fixture
def signed_in(site, new_page):
    def open_page(**options):
        page = new_page(base_url=site[1], **options)
        page.goto(sign_in_link(*site))
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_url("/")
        return page

    return open_page


@pytest.mark.parametrize(
    "device",
    [{"color_scheme": "light"}, {"color_scheme": "dark", **PHONE}],
    ids=["light laptop", "dark phone"],
)
def test_every_page_is_accessible_and_fits_the_screen(signed_in, device):
    page, faults = signed_in(**device), []
    page.add_init_script(path=AXE)
    for path in (*PAGES, f"/agents/{'w' * 63}", f"/agents/{'w' * 63}/review", "/nothing"):
        page.goto(path)
        report = page.evaluate("axe.run({resultTypes: ['violations'], preload: false})")
        assert "color-contrast" in [each["id"] for each in report["passes"]]
        faults += [(path, each["id"], each["nodes"][0]["html"]) for each in report["violations"]]
        if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
            faults.append((path, "scrolls sideways"))
    assert not faults


def test_the_keyboard_can_skip_the_menu(signed_in):
    page = signed_in()
    page.goto("/agents/rate5/review")
    for key in ("Tab", "Enter", "Tab"):
        page.keyboard.press(key)
    expect(page.locator("main :focus")).to_have_count(1)


def test_a_phones_menu_opens_without_scripts(signed_in):
    page = signed_in(java_script_enabled=False, **PHONE)
    expect(page.get_by_role("link", name="Gateways")).to_be_hidden()
    page.get_by_role("button", name="Menu").click()
    page.get_by_role("link", name="Gateways").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Gateways")
