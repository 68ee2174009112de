"""Reads a SQuAD 1.1 or 2.0 file. As a script, prints its questions and reference answers as JSON Lines."""

import json
import sys
from pathlib import Path

from pydantic import BaseModel, ValidationError


class Answer(BaseModel):
    text: str


class Question(BaseModel):
    question: str
    answers: list[Answer] = []  # SQuAD 2.0 has questions that no paragraph answers.


class Paragraph(BaseModel):
    context: str
    qas: list[Question] = []


class Article(BaseModel):
    paragraphs: list[Paragraph]


class Squad(BaseModel):
    data: list[Article]


def load(path: str) -> list[Paragraph]:
    """The file's paragraphs. Exits with a message if there are none to be had."""
    try:
        squad = Squad.model_validate(json.loads(Path(path).read_bytes()))
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the top level"
        shape = '{"data": [{"paragraphs": [{"context": "...", "qas": [...]}]}]}'
        sys.exit(f"{path} is not a SQuAD file. At {where}: {first['msg']}. Expected {shape}.")
    except ValueError as error:
        sys.exit(f"{path} is not a SQuAD file, which is one JSON document in UTF-8: {error}.")
    except OSError as error:
        sys.exit(f"Cannot read {path}: {error.strerror}. Give the path of a SQuAD file.")
    paragraphs = [paragraph for article in squad.data for paragraph in article.paragraphs if paragraph.context.strip()]
    if not paragraphs:
        sys.exit(f"{path} holds no paragraph to search. Give a SQuAD file with at least one context.")
    return paragraphs


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("Usage: python squad.py FILE")
    for paragraph in load(sys.argv[1]):
        for asked in paragraph.qas:
            if asked.answers:
                print(json.dumps({"question": asked.question, "reference": asked.answers[0].text}))
