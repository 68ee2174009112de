from tests.llm.conftest import no_certificates  # noqa: F401
