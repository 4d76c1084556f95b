"""`POST /api/ask`."""

from fastapi import APIRouter

from rootcase.cases.models.case import DbtOptions
from rootcase.cases.store import Store
from rootcase.config.settings import Settings
from rootcase.console.ask.models import Answer, Question
from rootcase.console.ask.service import Asker


def router(settings: Settings, store: Store, options: DbtOptions | None = None) -> APIRouter:
    routes = APIRouter()
    asker = Asker(settings, store, options)

    @routes.post("/api/ask")
    def ask(question: Question) -> Answer:
        """Answer a question from the catalog and the cases. It gives no verdict and sends nothing."""
        return asker.ask(question)

    return routes
