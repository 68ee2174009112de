from tests.llama import llama_url  # noqa: F401
from tests.scoring.judged import score, server  # noqa: F401
