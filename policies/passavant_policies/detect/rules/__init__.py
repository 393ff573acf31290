"""Values known by their shape, their checksum or the label before them."""
