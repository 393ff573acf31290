"""A2A on the wire: dialects, cards, signatures, streams and refusals. No I/O."""
