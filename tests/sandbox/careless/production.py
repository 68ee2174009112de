from pathlib import Path

import shadowlane as sl

tools = sl.Tools()


@tools.write
def pay(file: str):
    Path(file).write_text("paid")
