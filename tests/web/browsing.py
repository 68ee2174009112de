"""Steps in a browser that lead to another page. Each waits until that page has loaded, with its script."""

# Time stands still for the dimming of the choices, which therefore lasts until `press` ends it.
HOLD_DIMMING = """{
  const sheet = new CSSStyleSheet();
  sheet.replaceSync("* { animation-play-state: paused !important }");
  document.adoptedStyleSheets = [sheet];
}"""


def press(tab, key):
    tab.evaluate("document.getAnimations().forEach(each => each.finish())")  # As if the pair had been read.
    with tab.expect_navigation():
        tab.keyboard.press(key)


def click(tab, what):
    with tab.expect_navigation():
        tab.click(what)
