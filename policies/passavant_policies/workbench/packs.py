"""The shipped packs: starting points, each with its cases."""

from typing import NamedTuple

from passavant_policies.statements import PACKS, quoted, suggestion
from passavant_protocol.errors import PassavantError


class Pack(NamedTuple):
    name: str
    summary: str
    cedar: str
    cases: str


def pack_names() -> list[str]:
    return sorted(
        file.name.removesuffix(".cedar") for file in PACKS.iterdir() if file.name.endswith(".cedar")
    )


def read_pack(name: str) -> Pack:
    if name not in (names := pack_names()):
        hint = suggestion(name, names) or f": choose from {', '.join(names)}"
        raise PassavantError(f"there is no pack {quoted(name)}{hint}")
    cedar, cases = ((PACKS / f"{name}{ending}").read_text("utf-8") for ending in (".cedar", ".cases.yaml"))
    return Pack(name, cedar.partition("\n")[0].removeprefix("// "), cedar, cases)
