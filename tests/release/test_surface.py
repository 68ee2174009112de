from tests.release.surface import RECORDED, promises, text


def test_the_public_surface_is_the_recorded_one():
    recorded, current = promises(RECORDED.read_text("utf-8")), promises(text())
    gone, new = ("\n  ".join(sorted(each)) for each in (recorded - current, current - recorded))
    assert not gone, (
        "These were released, and are kept for good. Removing or changing one breaks that promise, so put it back:"
        f"\n  {gone}"
    )
    assert not new, (
        "These are new, and will be kept for good once released. If that is meant, record them with "
        f"`python -m tests.release.surface`, and commit {RECORDED.name}:\n  {new}"
    )
