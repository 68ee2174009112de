"""The page on running unattended."""

import pytest

from tests.analysis.seeding import seed
from tests.docs.pages import runs
from tests.promises import eventually
from tests.watch.watching import hook, kinds, pairs, scraped  # noqa: F401


@pytest.mark.processes
@runs("docs/reference/watch.md")
def test_watch(page, hook):  # noqa: F811
    page.swaps |= {"https://hooks.slack.com": hook.url, "--port 9464": "--port 0"}
    page.toml()
    seed(pairs(60, failing=True))
    export, watch = page.lines("--port")
    page.run(export)
    with page.serving(watch) as url:
        eventually(lambda: len(hook.accepted) == 3, 120)
        assert scraped(url)("candidate_paused", candidate="next") == [1]
    assert page.sh("--once") == [""]
    assert kinds(hook.accepted) == [("gate", "fail"), ("failing", None), ("paused", None)]
    assert "next failed the gate, and is paused" in page.sh("resume")[0]
