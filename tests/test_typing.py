"""What a user's type checker makes of the package. One run, since mypy first has to read the whole package."""

import subprocess
import sys
from pathlib import Path

PRIMARY = """
import shadowlane as sl
shadow = sl.Shadow('x', candidate=print, store=sl.MemoryStore())
@shadow.wrap
async def answer(question: str, *, k: int = 3) -> bytes: return b''
reveal_type(answer)
sl.Shadwo
"""
AGENT = """
import shadowlane as sl
tools = sl.Tools()
@tools.write(risk='high')
def refund(amount: int) -> bool: return True
@sl.Shadow('x', candidate=print, tools=tools).wrap
def agent(ticket: str, *, tools: sl.Toolbox) -> bytes: return b''
reply: bytes = agent('ticket')
done: bool = refund(5)
"""
# No type above comes from these, and reading them is most of mypy's time.
CONFIG = """
[mypy]
cache_dir = /dev/null
[mypy-cryptography.*,numpy.*,opentelemetry.*,procrastinate.*,psycopg.*,psycopg_pool.*,sqlalchemy.*]
follow_imports = skip
follow_imports_for_stubs = True
"""


def test_a_type_checker_sees_the_primarys_types_and_lets_an_agent_be_called_without_its_tools():
    Path("primary.py").write_text(PRIMARY)
    Path("agent.py").write_text(AGENT)
    Path("mypy.ini").write_text(CONFIG)
    command = [sys.executable, "-m", "mypy", "--strict", "primary.py", "agent.py"]
    output = subprocess.run(command, capture_output=True, text=True).stdout.replace("builtins.", "")
    assert "(question: str, *, k: int =) -> " in output
    assert "Coroutine[Any, Any, bytes]" in output
    assert 'no attribute "Shadwo"' in output
    assert "Found 1 error in 1 file (checked 2 source files)" in output
