"""Where to look for a card."""

from passavant_protocol.cards.document import CardError
from passavant_protocol.errors import WireError
from passavant_protocol.urls import Url

WELL_KNOWN_PATHS = ("/.well-known/agent-card.json", "/.well-known/agent.json")
# A server that has a card for each version lists all of its interfaces in the newest.
CARD_REQUEST_HEADERS = {"Accept": "application/json", "A2A-Version": "1.0"}


def card_urls(source: str) -> tuple[str, ...]:
    """The addresses to try, in order, for a base URL or the URL of a card."""
    try:
        url = Url.parse(source.strip())
    except WireError as error:
        raise CardError(f"the card's address can't be used: {error}") from None
    if url.path.lower().endswith(".json"):
        return (str(url),)
    below = [str(url._replace(path=url.path.removesuffix("/") + path)) for path in WELL_KNOWN_PATHS]
    # Never the origin's card for a base with a path: on a shared host that is another agent's.
    if url.query:
        return (str(url), *below)
    return (*below, str(url)) if url.path != "/" else tuple(below)
