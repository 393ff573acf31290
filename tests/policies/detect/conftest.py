import pytest

from passavant_policies.detect import Detector
from passavant_policies.pieces import Piece


def _pieces(value, fields=()):
    if isinstance(value, dict):
        return [p for key, member in value.items() for p in (Piece(key), *_pieces(member, (*fields, key)))]
    if isinstance(value, list):
        return [piece for member in value for piece in _pieces(member, fields)]
    return [value if isinstance(value, Piece) else Piece(str(value), fields)]


@pytest.fixture(scope="session")
def detector():
    return Detector()


@pytest.fixture(scope="session")
def found(detector):
    """The (class, value) pairs in a text, in data or in a list of pieces."""

    def find(message, detector=detector):
        pieces = _pieces(message)
        return [
            (hit.data_class, pieces[hit.piece].text[hit.start : hit.end]) for hit in detector.scan(pieces)
        ]

    return find
