"""Pictures and animations as files."""

from collections.abc import Callable, Iterable
from io import BytesIO
from os import PathLike
from pathlib import Path

from PIL import Image

from ..dec import InputError

_STILLS, _FILMS = (".png", ".jpg", ".jpeg", ".tif", ".tiff"), (".gif", ".webp")
_FILM_SIZE, _MILLISECONDS = (900, 900), 70


def is_film(path: str | PathLike[str] | None) -> bool:
    return path is not None and Path(path).suffix.lower() in _FILMS


def check_name(path: str | PathLike[str]) -> None:
    if Path(path).suffix.lower() not in _STILLS + _FILMS:
        raise InputError(
            f"cannot save {Path(path).name}: a picture is {', '.join(_STILLS)}, "
            f"and an animation {' or '.join(_FILMS)}"
        )


def save_images(
    path: str | PathLike[str],
    still: Callable[[], Image.Image],
    film: Callable[[], Iterable[Image.Image]],
) -> None:
    """Write the still or the film, as the suffix says. A failure leaves an older file as it was."""
    check_name(path)
    path, content = Path(path), BytesIO()
    kind = Image.registered_extensions()[path.suffix.lower()]
    if not is_film(path):
        still().convert("RGB").save(content, kind)
    else:
        first, *others = map(_small, film())
        first.save(
            content, kind, save_all=True, append_images=others, duration=_MILLISECONDS, loop=0
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.getvalue())


def _small(image: Image.Image) -> Image.Image:
    image.thumbnail(_FILM_SIZE)
    return image.convert("RGB")
