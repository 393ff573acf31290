"""One request for a page: who makes it, what they typed, and the ways to answer."""

import hmac
import re
from dataclasses import dataclass
from functools import cached_property
from typing import get_origin
from urllib.parse import quote, unquote

from pydantic import ValidationError
from starlette.datastructures import FormData, ImmutableMultiDict, UploadFile
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from passavant_protocol.errors import PassavantError
from passavant_registry.actors import Actor
from passavant_registry.errors import Forbidden, Invalid, NotFound, RegistryError
from passavant_registry.inbox import Inbox, show_inbox
from passavant_registry.models import Form, describe
from passavant_registry.operations import ROUTES, Operation
from passavant_registry.people.cookies import Cookie
from passavant_registry.people.guard import actor_of
from passavant_registry.people.oidc import Provider
from passavant_registry.people.persons import show_person
from passavant_registry.people.sessions import csrf_token
from passavant_registry.people.settings import PeopleSettings
from passavant_registry.registry import Registry
from passavant_registry.ui.templating import TEMPLATES

_NOTICE_SECONDS = 30


@dataclass(frozen=True)
class Site:
    registry: Registry
    settings: PeopleSettings
    provider: Provider | None
    session: Cookie
    attempt: Cookie  # an OIDC sign-in under way
    notice: Cookie  # carries "Done" across a redirect


class Visit:
    def __init__(self, site: Site, request: Request, typed: FormData | None = None) -> None:
        self.site, self.request = site, request
        self.typed = typed or FormData()
        self.signed_in = hasattr(request.state, "actor")
        self.status = 200
        self.problem = ""
        self.problems: dict[str, str] = {}  # by field
        self._names: dict[str, str] = {}

    @property
    def actor(self) -> Actor:
        return actor_of(self.request)

    @cached_property
    def inbox(self) -> Inbox:
        """Every page counts it, for the menu."""
        return self(show_inbox)

    @cached_property
    def csrf(self) -> str:
        return csrf_token(self.site.registry, self.site.session.read(self.request))

    def __call__[**P, R](self, operation: Operation[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
        return operation(self.site.registry, self.actor, *args, **kwargs)

    def may(self, operation: str) -> bool:
        """For templates, which offer only what the visitor's roles allow."""
        (roles,) = (route.roles for function, route in ROUTES.items() if function.__name__ == operation)
        return self.actor.may(*roles)

    def asked_themselves(self, requester: str) -> bool:
        return requester == self.actor.id and not self.site.registry.may_act_alone(self.actor)

    def name_of(self, person: str) -> str:
        if person not in self._names:
            try:
                self._names[person] = self(show_person, person).name
            except NotFound:  # a gateway, or the registry itself
                self._names[person] = person
        return self._names[person]

    def check_csrf(self) -> None:
        if not hmac.compare_digest(self.field("csrf").encode(), self.csrf.encode()):
            raise Forbidden("this form is from an earlier session or from another site: open the page again")

    def field(self, name: str) -> str:
        return str(self.typed.get(name, ""))

    def upload(self, name: str) -> tuple[str, bytes] | None:
        """The name and content of a file, if one was chosen."""
        chosen = self.typed.get(name)
        if not isinstance(chosen, UploadFile) or not chosen.filename:
            return None
        return chosen.filename, chosen.file.read()

    def form[F: Form](self, kind: type[F], **given: object) -> F:
        try:
            return kind.model_validate(_fields(kind, self.typed) | given)
        except ValidationError as error:
            problems = error.errors()
            for problem in problems:
                if problem["type"] == "missing":
                    problem["msg"] = "this can't be left empty"
                if problem["loc"]:
                    self.problems[str(problem["loc"][0])] = describe([{**problem, "loc": ()}])
            raise Invalid(describe(problems)) from None

    def query[F: Form](self, kind: type[F]) -> F:
        return kind.parse(_fields(kind, self.request.query_params))

    def refuse(self, error: PassavantError) -> None:
        self.problem = str(error)
        self.status = error.status if isinstance(error, RegistryError) else Invalid.status

    def render(self, template: str, **context: object) -> Response:
        notice = unquote(self.site.notice.read(self.request))
        html = TEMPLATES.get_template(f"{template}.html").render(visit=self, notice=notice, **context)
        response = HTMLResponse(html.encode(errors="replace"), self.status)
        if notice:
            self.site.notice.clear(response)
        return response

    def done(self, path: str, notice: str = "") -> Response:
        response = RedirectResponse(path, 303)
        if notice:
            self.site.notice.set(response, quote(notice[:300], safe=""), _NOTICE_SECONDS)
        return response


def _fields(kind: type[Form], typed: ImmutableMultiDict[str, object]) -> dict[str, object]:
    """An empty box means the default. A list is ticked boxes, or words with commas or spaces between."""
    fields: dict[str, object] = {}
    for name, field in kind.model_fields.items():
        text = " ".join(map(str, typed.getlist(name))).replace("\r\n", "\n").strip()
        if text:
            fields[name] = re.findall(r"[^\s,]+", text) if get_origin(field.annotation) is list else text
    return fields
