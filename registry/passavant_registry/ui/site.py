"""Adding the pages to the application."""

import pkgutil
from importlib import import_module
from pathlib import Path

from fastapi import FastAPI
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.staticfiles import StaticFiles

from passavant_protocol.errors import PassavantError
from passavant_registry.api.problems import problem_response
from passavant_registry.errors import Invalid, NotFound
from passavant_registry.operations import API_PREFIX, ROUTES
from passavant_registry.people.cookies import cookie
from passavant_registry.people.guard import STATIC_PATH
from passavant_registry.people.oidc import Provider
from passavant_registry.people.settings import PeopleSettings
from passavant_registry.registry import Registry
from passavant_registry.ui import pages
from passavant_registry.ui.routing import PAGES, Page
from passavant_registry.ui.visit import Site, Visit

MAX_FORM_BYTES = 8 << 20  # the largest card and keys percent-encoded, or an upload
MAX_SIGN_IN_BYTES = 4 << 10


def add_pages(app: FastAPI, registry: Registry, settings: PeopleSettings) -> None:
    for module in pkgutil.iter_modules(pages.__path__):
        import_module(f"{pages.__name__}.{module.name}")
    site = Site(
        registry,
        settings,
        Provider(registry, settings) if settings.oidc_issuer else None,
        *(cookie(registry, settings, purpose) for purpose in ("session", "attempt", "notice")),
    )

    async def not_found(request: Request, _: Exception) -> Response:
        visit, error = Visit(site, request), NotFound("there is nothing at this address")
        if not visit.signed_in or request.url.path.startswith(API_PREFIX):
            return await problem_response(request, error)
        return await run_in_threadpool(_problem_page, visit, error)

    app.router.routes += [_route(site, page) for page in PAGES]
    app.mount(STATIC_PATH, _Assets(directory=Path(__file__).with_name("static")))
    app.add_exception_handler(404, not_found)


class _Assets(StaticFiles):
    def file_response(self, *args: object, **kwargs: object) -> Response:
        response = super().file_response(*args, **kwargs)  # type: ignore[arg-type]
        response.headers["Cache-Control"] = "no-cache"  # kept, and checked by ETag
        return response


class _InMemory(MultiPartParser):
    spool_max_size = MAX_FORM_BYTES  # an upload may hold customers' data, which must not reach the disk


def _route(site: Site, page: Page) -> Route:
    async def endpoint(request: Request) -> Response:
        try:
            typed = await _typed(request, page.files) if page.method == "POST" else None
        except (MultiPartException, ClientDisconnect):
            return await run_in_threadpool(_problem_page, Visit(site, request), Invalid("the form is broken"))
        return await run_in_threadpool(_answer, page, Visit(site, request, typed))

    limit = MAX_FORM_BYTES if page.operation else MAX_SIGN_IN_BYTES
    return Route(page.path, endpoint, methods=[page.method], include_in_schema=False, max_body_size=limit)


async def _typed(request: Request, files: int) -> FormData:
    if files and request.headers.get("Content-Type", "").startswith("multipart/form-data"):
        return await _InMemory(request.headers, request.stream(), max_files=files).parse()
    return await request.form(max_files=0, max_part_size=MAX_FORM_BYTES)


def _answer(page: Page, visit: Visit) -> Response:
    parameters = visit.request.path_params
    try:
        if page.operation:
            visit.actor.require(*ROUTES[page.operation].roles)
            if page.method == "POST":
                visit.check_csrf()
        try:
            return page.handler(visit, **parameters)
        except PassavantError as error:
            if not page.back:
                raise
            visit.refuse(error)
            return page.back(visit, **parameters)
    except PassavantError as error:
        return _problem_page(visit, error)


def _problem_page(visit: Visit, error: PassavantError) -> Response:
    visit.refuse(error)
    return visit.render("problem")
