"""`policy publish` and `policy show`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from passavant.commands.control.connect import UrlOption, connect
from passavant_protocol.errors import PassavantError

if TYPE_CHECKING:
    from passavant_policies.snapshot import Policy

app = typer.Typer()
group = typer.Typer(help="What may be called, and what may cross.", no_args_is_help=True)
app.add_typer(group, name="policy")


@group.command()
def publish(
    files: Annotated[
        list[Path],
        typer.Argument(exists=True, dir_okay=False, help="Cedar files, and one YAML file of own classes."),
    ],
    defaults: Annotated[bool, typer.Option(help="Keep the default pack in force beside these rules.")] = True,
    reason: str = "",
    url: UrlOption = None,
) -> None:
    """Validate these files, then make them the team's policy."""
    from passavant_registry.access import policies

    policy = read_policy(files, defaults=defaults)
    draft = policies.PolicyDraft(cedar=policy.cedar, defaults=defaults, classes=policy.classes, reason=reason)
    typer.echo(f"Published policy version {connect(url)(policies.publish_policy, draft).version}.")


@group.command()
def show(url: UrlOption = None) -> None:
    """Print the Cedar rules in force."""
    from passavant_policies.cedar import DEFAULT_PACK
    from passavant_registry.access import policies
    from passavant_registry.hidden import reveal

    policy = connect(url)(policies.current_policy)
    sections = (f"// Policy version {policy.version}", DEFAULT_PACK if policy.defaults else "", policy.cedar)
    typer.echo(reveal("\n\n".join(filter(None, map(str.strip, sections)))))


def read_policy(files: list[Path], *, defaults: bool) -> "Policy":
    """A valid policy, or an error that names the file and the line."""
    from passavant_policies.cedar import PolicyError
    from passavant_policies.rules import rules_for
    from passavant_policies.snapshot import Policy

    texts = {path: _text(path) for path in files}
    classes = [texts.pop(path) for path in list(texts) if path.suffix.lower() in (".yaml", ".yml")]
    if len(classes) > 1:
        raise PassavantError("a policy has at most one YAML file of classes")
    policy = Policy(cedar="\n".join(texts.values()), defaults=defaults, classes="".join(classes))
    try:
        rules_for(policy)
    except PolicyError as error:
        line = error.line
        for path, text in texts.items():
            if line <= text.count("\n") + 1:
                raise PassavantError(f"{path}, the rule at line {line}: {error.problem}") from None
            line -= text.count("\n") + 1
        raise
    return policy


def _text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeError:
        raise PassavantError(f"{path} is not UTF-8 text: save it as UTF-8") from None
