from tests.proxy.conftest import start_proxy  # noqa: F401
from tests.scoring.judged import server  # noqa: F401
from tests.watch.watching import hook, start  # noqa: F401
