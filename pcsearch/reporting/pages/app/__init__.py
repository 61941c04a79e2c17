"""`app`: a page on which a colleague tries a model. The server keeps nothing between requests."""

import mimetypes
import secrets
import threading
from dataclasses import replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from flask import Flask, Response, abort, render_template, request
from PIL import Image
from werkzeug.exceptions import HTTPException

from pcsearch.data.headings import noun_for
from pcsearch.data.importing import cohort_to_predict
from pcsearch.data.pixels import UnreadableImageError, decode, is_image_name
from pcsearch.data.pixels.formats import IMAGE_SUFFIXES
from pcsearch.data.source import Data
from pcsearch.errors import InputError
from pcsearch.files import csv_text
from pcsearch.inference.explaining import heat_of_file
from pcsearch.inference.heat import overlay
from pcsearch.inference.model import Model
from pcsearch.interrupts import before_stopping
from pcsearch.pictures import jpeg_in_base_64
from pcsearch.reporting.pages.serving import HOST

MAX_BYTES = 100 << 20
MAX_IMAGES = 1000  # on one page, which holds two pictures of each
_SIDE = 448
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src data:; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}


def make_app(model: Model) -> Flask:
    app = Flask(__name__)
    # Windows takes these from its registry, which may call a script plain text.
    mimetypes.add_type("text/javascript", ".js")
    mimetypes.add_type("text/css", ".css")
    # Under any other name, this is another site's page that has been pointed at this machine.
    app.config.update(MAX_CONTENT_LENGTH=MAX_BYTES, TRUSTED_HOSTS=[HOST, "localhost"])
    token = secrets.token_urlsafe()
    one_at_a_time = threading.Lock()

    @app.get("/")
    def page() -> str:
        unit = model.card.unit
        settings = {
            "token": token,
            "bytes": MAX_BYTES,
            "images": MAX_IMAGES,
            "endings": IMAGE_SUFFIXES,
        }
        return render_template(
            "page.html",
            name=model.folder.resolve().name,
            card=model.card,
            unit=noun_for(unit) if unit else None,
            rule=model.decision_for(None).rule(),
            settings=settings,
        )

    @app.post("/answer")
    def answer() -> dict[str, Any]:
        is_our_page = request.origin == request.host_url.rstrip("/")
        given = request.headers.get("X-Token", "").encode()
        if not is_our_page or not secrets.compare_digest(given, token.encode()):
            abort(403, "Images are taken only from the app's own page. Load that page again.")
        name = request.args.get("name", "image")
        with one_at_a_time:
            return _answer(model, name, request.get_data(cache=False))

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> tuple[dict[str, Any], int]:
        return {"error": error.description}, error.code or 500

    @app.errorhandler(InputError)
    def refuse_image(error: InputError) -> tuple[dict[str, Any], int]:
        reason = (
            f"It cannot be read: {error}."
            if isinstance(error, UnreadableImageError)
            else str(error)
        )
        return {"error": reason}, 422

    @app.after_request
    def restrict(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    return app


def _answer(model: Model, name: str, content: bytes) -> dict[str, Any]:
    """The decoders read files, so the image lies in a private folder until it has its answer."""
    ending = PurePosixPath(name).suffix.lower() if is_image_name(name) else ""
    private = TemporaryDirectory()
    with private as folder, before_stopping(private.cleanup):
        file = Path(folder, f"image{ending}")
        file.write_bytes(content)
        picture = Image.fromarray(decode(file, at_least=_SIDE)[0])
        picture.thumbnail((_SIDE, _SIDE))
        pixels, heat = np.asarray(picture), None
        named = cohort_to_predict(Data(), model.card.task(), [name])
        stored = replace(named, root=Path(folder), columns=named.columns | {"image": [file.name]})
        predictions = model.answer(stored)[1]
        if model.card.candidate.network.has_gradients:
            evidence = heat_of_file(model, file, int(predictions.answers[0]))
            heat = jpeg_in_base_64(overlay(pixels, evidence))
    header, line = replace(predictions, images=[name]).table()
    return {
        "prediction": predictions.labels[0],
        "probabilities": list(
            zip(model.classes, predictions.probabilities[0].tolist(), strict=True)
        ),
        "rule": predictions.decision.rule(),
        "flag": predictions.flags[0],
        "picture": jpeg_in_base_64(pixels),
        "heat": heat,
        "header": csv_text([header]),
        "line": csv_text([line]),
    }
