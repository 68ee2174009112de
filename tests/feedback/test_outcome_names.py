import json
import re
import unicodedata
from pathlib import Path

import pytest

import shadowlane as sl
from shadowlane.store.sql import SqlStore
from tests.docs import shop
from tests.web.reading import fields, listed, main, pages_of


@pytest.mark.parametrize("name", ["ticket réouvert", "demande d'échange", "환불 취소", "धन-वापसी"])
def test_a_name_is_the_same_in_every_spelling_from_the_file_to_the_gate_and_the_ui(cli, name):
    other = unicodedata.normalize("NFD", name).upper().replace(" ", "\xa0 ")
    shop.save(shop.pair(n, request_id=str(n)) for n in range(40))
    rows = "".join(f"{n},{other if n % 2 else name},{n > 1}\n" for n in range(39))
    Path("results.csv").write_text(f"request_id,outcome,value\n{rows}", "utf-8")
    cli("outcomes", "results.csv")
    sl.add_outcomes("shadowlane.db", {"39": {other: True}})
    cli("import", "-", "--store", "copy.db", input=cli("export", "--all").stdout)
    [found] = json.loads(cli("report", "--format", "json", "--store", "copy.db").stdout)["comparisons"]
    rates = {key: (each["differed"]["n"], each["differed"]["happened"]) for key, each in found["outcomes"].items()}
    assert rates == {name: (40, 38)}
    assert name in cli("report", "--format", "markdown").stdout
    assert name in cli("gate", "--require", f"outcome.{other}.differed <= 5%", status=1).stdout
    with SqlStore("shadowlane.db") as sql:
        pages = pages_of(sql)
        links = map(fields, re.findall(r'href="(/pairs\?[^"]*outcome=[^"]*)"', main(pages.report({}, []))))
        assert {len(listed(pages.pairs(link))) for link in links if link["only"] == "differed"} == {38, 40}
