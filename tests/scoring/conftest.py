from tests.llama import llama_url  # noqa: F401
from tests.scoring.judged import pairwise, score, server  # noqa: F401
