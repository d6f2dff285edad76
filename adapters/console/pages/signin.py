"""Signing in and out. The token is typed into a form, so it is never part of a URL."""

from aiohttp import web

from adapters.console.guards import cookie_name, read_form, visit_of
from adapters.console.page import CONSOLE, Page, redirect


async def show(request: web.Request) -> web.Response:
    return redirect("/") if visit_of(request) else request.app[CONSOLE].render("signin", None)


async def enter(request: web.Request) -> web.Response:
    console = request.app[CONSOLE]
    cookie = console.visits.begin((await read_form(request)).get("token", "").strip())
    if cookie is None:
        return console.render("signin", None, status=403, problem="That is not this console's token.")
    response = redirect("/")
    response.set_cookie(cookie_name(request), cookie, httponly=True, samesite="Strict")
    return response


async def leave(page: Page) -> web.Response:
    name = cookie_name(page.request)
    page.console.visits.end(page.request.cookies[name])
    response = redirect("/signin")
    response.del_cookie(name)
    return response
