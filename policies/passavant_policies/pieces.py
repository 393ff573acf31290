"""What the detector is given, and what it answers."""

import msgspec


class Piece(msgspec.Struct, gc=False):
    """One text of a message: a string, a key, or a number as it is written."""

    text: str
    # The fields that hold it, outermost first, such as ("applicant", "name"). Empty for prose and keys.
    fields: tuple[str, ...] = ()
    # It goes on from the piece before it, as adjacent text parts do, so a value may straddle the two.
    continues: bool = False


class Hit(msgspec.Struct, frozen=True, gc=False):
    """A value of some class at `pieces[piece].text[start:end]`."""

    piece: int
    start: int
    end: int
    data_class: str
