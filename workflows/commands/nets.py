"""The options that give a law and the forms of its links."""

from typing import Annotated, Any

import typer

from .source import pairs


def linking(
    link: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=FORM",
            help='A function in the law: spline, network, "sin(a*x + b)" or a basis "1, x, x**2".',
        ),
    ] = None,
    start: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="A first value for an unknown inside a function."),
    ] = None,
) -> dict[str, Any]:
    forms = {n.strip(): form for n, _, form in (text.partition("=") for text in link or [])}
    if not all(forms.values()):
        raise typer.BadParameter("expected NAME=FORM, such as k=spline", param_hint="--link")
    try:
        values = {name: float(value) for name, value in pairs("--start", start or []).items()}
    except ValueError as error:
        raise typer.BadParameter("expected a number after =", param_hint="--start") from error
    return {"links": forms, "start": values}
