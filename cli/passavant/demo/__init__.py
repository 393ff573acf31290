"""The mortgage concierge: the real product, between agents built on the official SDK."""

from rich.console import Console

from passavant.demo.scratch import scratch_product
from passavant.demo.screen import Screen


def run(console: Console, *, keep: bool = False) -> None:
    """Raises if anything goes otherwise than the story says."""
    screen = Screen(console)
    with scratch_product() as product:
        screen.title()
        from passavant.demo import story  # the SDK loads while `serve` starts

        story.tell(product, screen, keep=keep)
