import sys
from pathlib import Path

import pytest

import shadowlane as sl
from shadowlane.config import Config, load_config
from shadowlane.config.toml import MAX_CHARS
from tests.cli.config_keys import every_key

CONFIG = Path("shadowlane.toml")


def refusal(content):
    CONFIG.write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(sl.ShadowlaneError, match=r"Cannot read the config file shadowlane\.toml") as error:
        load_config(None)
    return str(error.value)


@pytest.mark.parametrize("path", [path for path in every_key(Config) if path[-1] != "NAME"], ids=".".join)
def test_every_key_is_suggested_for_its_misspellings(path):
    *table, key = path
    for typed in (key[:-1], key.upper(), key[1] + key[0] + key[2:], key + "s"):
        assert f"Did you mean {'.'.join(path)}?" in refusal(f"{'.'.join([*table, typed])} = 1")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[tools.write.'a b']\nrsik = 'high'", "Did you mean tools.write.'a b'.risk?"),
        ("[redcat]", "Did you mean redact?"),
        ("[gate]\nretention_days = 3", "nothing is named gate.retention_days. [gate] takes: require, accept."),
        ("require = []", "nothing is named require. The file takes: metrics, gate, tools,"),
        ("[tools]\nzzz = 1", "nothing is named tools.zzz. [tools] takes: read, write, policy."),
        ("[tools]\nwrite = ['refund']", "tools.write: Expected `table`"),
        ("[prices.mine]\ninput = '1'\noutput = 1", "prices.mine.input: Expected `float`"),
        ("[prices.mine]\ninput = 1", "prices.mine: Missing required field `output`"),
        ("[gate]\naccept = ['lexcial']", "Use one of: lexical, local, unverified, sandbox_differs, slices."),
        ("[metrics.mine]\nrange = [-1e308, 1e308]", "metrics.mine: range must be"),
        ("retention_days = nan", "finite"),
        ("retention_days = " + "9" * 400, "retention_days"),
        ("[gate]\nrequire = [", "end of document"),
        ("[gate]".encode("utf-16"), "Save it as UTF-8."),
        ("#" * (MAX_CHARS + 1), "longer than 1,000,000 characters"),
        ("a = " + "[" * 200_000, "nested too deeply"),
        ("a = " + "{a=" * 200_000, "nested too deeply"),
        ("a" + ".a" * 200_000 + " = 1", "nested too deeply"),
        ("[a" + ' . \'a.\' . "\\""' * 50_000 + "]", "nested too deeply"),
    ],
    ids=lambda value: ascii(value[:40]),
)
def test_a_bad_file_is_refused_with_its_cause(content, message):
    assert message in refusal(content)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_line_ends_and_a_byte_order_mark_change_nothing(line_end):
    CONFIG.write_text("retention_days = 3\n\n[tools]\nread = ['größe']\n", encoding="utf-8-sig", newline=line_end)
    config = load_config(None)
    assert (config.retention_days, config.tools.read) == (3, ["größe"])


def test_a_broken_link_is_not_taken_for_no_config():
    CONFIG.symlink_to("gone.toml")
    with pytest.raises(sl.ShadowlaneError, match="No such file"):
        load_config(None)


def test_redaction_needs_its_key():
    CONFIG.write_text("[redact]")
    with pytest.raises(sl.ShadowlaneError, match="Set the environment variable SHADOWLANE_REDACT_KEY"):
        load_config(None).redactor()


def test_the_working_folder_is_searched_only_for_an_import_string(run):
    CONFIG.write_text("retention_days = 3")
    run("score")
    assert str(Path.cwd()) not in sys.path
    CONFIG.write_text("[tools]\npolicy = 'rules:policy'")
    load_config(None), load_config(None)
    assert sys.path.count(str(Path.cwd())) == 1
