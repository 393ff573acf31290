"""Every error is answered as {"detail": "..."}, and never repeats the input."""

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect

from passavant_protocol.errors import PassavantError
from passavant_registry.errors import Invalid, RegistryError, Unauthenticated
from passavant_registry.models import View, describe, storable


class Problem(View):
    detail: str


def answer_problems(app: FastAPI) -> None:
    for kind in (PassavantError, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, problem_response)


async def problem_response(request: Request, error: Exception) -> JSONResponse:
    detail = describe(error.errors()) if isinstance(error, RequestValidationError) else storable(str(error))
    status = error.status if isinstance(error, RegistryError) else Invalid.status
    headers = {"WWW-Authenticate": "Bearer"} if isinstance(error, Unauthenticated) else None
    return JSONResponse({"detail": detail}, status, headers)
