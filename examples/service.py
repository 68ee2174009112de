"""A question-answering service that shadows a second pipeline. README.md lists its settings."""

import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

import rag
import squad
from fastapi import Body, FastAPI

import shadowlane as sl

CANDIDATES = {"stemmed": rag.stems, "identical": rag.words, "crippled": rag.opening_words}

path = os.environ.get("SQUAD_FILE") or sys.exit("Set SQUAD_FILE to the path of a SQuAD file.")
choice = os.environ.get("CANDIDATE", "stemmed")
if choice not in CANDIDATES:
    sys.exit(f"CANDIDATE must be one of {', '.join(CANDIDATES)}, got {choice!r}.")

paragraphs = list(dict.fromkeys(paragraph.context for paragraph in squad.load(path)))
primary = rag.Pipeline(paragraphs, rag.words)
candidate = rag.Pipeline(paragraphs, CANDIDATES[choice])

shadow = sl.Shadow(
    "squad",
    candidate=sl.Candidate(candidate.answer, name=choice),
    sample_rate=float(os.environ.get("SAMPLE_RATE", "1")),
    store=os.environ.get("SHADOWLANE_STORE", "shadowlane.db"),
    drain_timeout=25,  # After SIGTERM, gunicorn gives a worker 30 seconds.
)
answer = shadow.wrap(primary.answer)


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    yield
    # SIGTERM skips exit handlers, so without this a worker's queued requests would be lost.
    await shadow.aclose()


app = FastAPI(lifespan=lifespan)


@app.post("/answer")
def ask(question: Annotated[str, Body(embed=True)]) -> dict[str, str]:
    return {"answer": answer(question)}
