import ast
from pathlib import Path

import shadowlane as sl


def test_a_type_checker_is_given_the_names_that_load_at_run_time():
    imports = [node for node in ast.walk(ast.parse(Path(sl.__file__).read_text())) if isinstance(node, ast.ImportFrom)]
    typed = {name.asname: node.module for node in imports for name in node.names if name.asname}
    assert typed == {name: getattr(sl, name).__module__ for name in sl.__all__}
