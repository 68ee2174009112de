"""The service. It only captures requests, and the worker runs the candidate."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

import pipelines
from fastapi import Body, FastAPI
from shadowing import shadow

answer = shadow.wrap(pipelines.current)


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    yield
    await shadow.aclose()  # SIGTERM skips exit handlers.


app = FastAPI(lifespan=lifespan)


@app.post("/answer")
def ask(question: Annotated[str, Body(embed=True)]) -> dict[str, str]:
    return {"answer": answer(question)}
