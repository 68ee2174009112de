"""Pages without a server, and what is on them."""

import html
import re
from urllib.parse import parse_qsl, urlsplit

from shadowlane.config import Config
from shadowlane.web.pages import Pages


def pages_of(sql, records=(), config=None):
    sql.save(records)
    return Pages(sql, config or Config(), None, None)


def fields(link):
    return dict(parse_qsl(urlsplit(html.unescape(link)).query))


def main(page):
    return page.decode().partition("<main>")[2].partition("</main>")[0]


def text(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", main(page))).split())


def listed(page):
    """Without a row's links to its other trials, which have a class."""
    return [fields(link)["id"] for link in re.findall(r'<a href="(/pair\?[^"]*)"', main(page))]


def offered(pages):
    """The fields of the queue's form, or None."""
    form = re.search(r'action="(/label\?[^"]*)"', main(pages.review({})))
    return form and fields(form[1])
