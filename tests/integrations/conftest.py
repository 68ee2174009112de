from tests.models.conftest import no_certificates  # noqa: F401
