"""The gateway's side of its link to the registry: snapshots come in, log entries go out."""

from passavant_egress.link.channel import LinkError
from passavant_egress.link.link import Durability, Link

__all__ = ["Durability", "Link", "LinkError"]
