"""What stands between the browser and optuna-dashboard: it corrects answers and stops changes."""

import json
import re
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qs
from wsgiref.types import StartResponse, WSGIEnvironment

import optuna_dashboard

from pcsearch.reporting.pages.dashboard.answers import corrected_detail, searched_importances
from pcsearch.study.storage import Study
from pcsearch.study.trials import Trial

_STUDY_PATH = re.compile(r"/api/studies/(?P<id>\d+)(?P<importances>/param_importances)?")
_NOTE_PATH = re.compile(r"/api/studies/\d+(/\d+)?/note")
_READ_ONLY = "This dashboard changes nothing but notes, so that pcsearch can still use the study."
_HIDDEN_BUTTONS = b"""<style>
[aria-label="rename study"], [aria-label="delete study"],
button:has(+ a[href*="compare"]) /* Create */ { display: none !important; }
</style>"""


@dataclass(frozen=True)
class _Answer:
    status: str
    headers: list[tuple[str, str]]
    body: bytes

    @classmethod
    def of_json(cls, content: object, status: str = "200 OK") -> "_Answer":
        return cls(status, [("Content-Type", "application/json")], json.dumps(content).encode())


class Dashboard:
    """A WSGI application. It shows every study in the database of `study`."""

    def __init__(self, study: Study) -> None:
        self._database = study.database
        self._folder = study.folder
        self._plain = optuna_dashboard.wsgi(study.database.optuna)
        self._studies: dict[tuple[int, str], Study] = {}
        self._reading = threading.Lock()  # requests come on several threads

    def __call__(self, request: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        path = request["PATH_INFO"].rstrip("/")
        method = request["REQUEST_METHOD"]
        if method == "GET" and (match := _STUDY_PATH.fullmatch(path)):
            answer = self._about_study(request, int(match["id"]), bool(match["importances"]))
        elif method == "GET" and path.startswith("/dashboard"):
            page = self._ask_plain(request)
            body = page.body.replace(b"</head>", _HIDDEN_BUTTONS + b"</head>")
            answer = _Answer(page.status, page.headers, body)
        elif method in ("GET", "HEAD") or (method == "PUT" and _NOTE_PATH.fullmatch(path)):
            return self._plain(request, start_response)
        else:
            answer = _Answer.of_json({"reason": _READ_ONLY}, "403 Forbidden")
        start_response(answer.status, answer.headers)
        return [answer.body]

    def _about_study(self, request: WSGIEnvironment, study_id: int, importances: bool) -> _Answer:
        study = self._study(study_id)
        if study is None:
            return self._ask_plain(request)
        if importances:
            return _Answer.of_json(searched_importances(study, self._trials(study)))
        # The page asks only for trials `after` those that it has, but the best may be any.
        whole = self._ask_plain(request | {"QUERY_STRING": ""})
        if not whole.status.startswith("200"):
            return whole
        detail = corrected_detail(json.loads(whole.body), study, self._trials(study))
        after = parse_qs(request.get("QUERY_STRING", "")).get("after", [""])[0]
        if after.isdecimal():
            detail["trials"] = detail["trials"][int(after) :]
        return _Answer.of_json(detail)

    def _study(self, study_id: int) -> Study | None:
        """The study, unless there is no such study or it is another program's."""
        try:
            key = self._database.optuna.get_study_name_from_id(study_id)
        except KeyError:
            return None
        with self._reading:
            if (study_id, key) not in self._studies and key in self._database.names():
                self._studies[study_id, key] = Study(self._database, key, self._folder)
            return self._studies.get((study_id, key))

    def _trials(self, study: Study) -> list[Trial]:
        with self._reading:
            return study.trials()

    def _ask_plain(self, request: WSGIEnvironment) -> _Answer:
        start: dict[str, Any] = {}

        def start_response(status: str, headers: list[tuple[str, str]], error: Any = None) -> Any:
            start.update(status=status, headers=headers)

        parts = self._plain(request, start_response)
        body = b"".join(parts)
        if hasattr(parts, "close"):
            parts.close()
        # The server counts the length again, after the body has been changed.
        headers = [header for header in start["headers"] if header[0] != "Content-Length"]
        return _Answer(start["status"], headers, body)
