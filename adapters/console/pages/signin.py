"""Signing in and out. The token is typed into a form, so it is never part of a URL."""

from aiohttp import web

from adapters.console.guards import cookie_name, read_form, visit_of
from adapters.console.request import OperatorRequest, redirect
from adapters.console.services import SERVICES


async def show(request: web.Request) -> web.Response:
    return redirect("/") if visit_of(request) else request.app[SERVICES].render("signin", None)


async def enter(request: web.Request) -> web.Response:
    services = request.app[SERVICES]
    cookie = services.visits.begin((await read_form(request)).get("token", "").strip())
    if cookie is None:
        return services.render("signin", None, status=403, problem="That is not this console's token.")
    response = redirect("/")
    response.set_cookie(cookie_name(request), cookie, httponly=True, samesite="Strict")
    return response


async def leave(request: OperatorRequest) -> web.Response:
    name = cookie_name(request.http)
    request.services.visits.end(request.http.cookies[name])
    response = redirect("/signin")
    response.del_cookie(name)
    return response
