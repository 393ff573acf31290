"""Chromium, and a product whose people sign in through a real OIDC provider. setup.sh installs both."""

import secrets
import shutil
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def chromium():
    """For one module at a time: while Playwright runs, its thread can run no other event loop."""
    program = shutil.which("chromium")
    assert program, "Chromium is missing: run tests/e2e/browser/setup.sh"
    # The provider's login page links an outside font. Nothing but loopback resolves.
    confined = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=confined)


@pytest.fixture
def new_page(chromium):
    """Opens a page with no cookies. A script error or a breach of the content policy fails the test."""
    contexts, faults = [], []

    def open_page(**options):
        contexts.append(chromium.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def team(own_gateway):
    """`passavant serve`, where the group `teams` may ask and the group `security` may also approve."""
    secret = secrets.token_hex(16)
    command = ["node", Path(__file__).with_name("provider.mjs"), secret]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as provider:
        issuer = provider.stdout.readline().strip()
        assert issuer, "the provider did not start: run tests/e2e/browser/setup.sh"
        own_gateway.env |= {
            "PASSAVANT_PRIVATE_DOMAINS": "127.0.0.1",
            "PASSAVANT_OIDC_ISSUER": issuer,
            "PASSAVANT_OIDC_CLIENT_ID": "ui",
            "PASSAVANT_OIDC_CLIENT_SECRET": secret,
            "PASSAVANT_OIDC_SCOPES": "profile,groups",
            "PASSAVANT_OIDC_ROLES": "teams=requester,security=requester,security=approver,security=auditor",
        }
        print(own_gateway.start().ui, file=provider.stdin, flush=True)
        assert "ready\n" in iter(provider.stdout.readline, "")
        yield own_gateway
