// The cookie is sent only below a secret path. This storage, unlike a cookie, belongs to one port.
const [, root, page] = location.pathname.match(/^(\/[0-9a-f]{32}(?=\/))?(.*)/);
try {
  if (!document.getElementById("signed-out")) root && localStorage.setItem("root", root);
  else if (localStorage.root && localStorage.root !== root) location.replace(localStorage.root + page + location.search + location.hash);
} catch {} // Without storage, only the printed link signs in.
let sent = false;
addEventListener("pageshow", () => (sent = false));
addEventListener("submit", (event) => {
  if (sent) event.preventDefault();
  sent = event.target.method === "post";
});
addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("input, textarea, select")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const target = [...document.querySelectorAll("[data-keys]")].find((each) => each.dataset.keys.split(" ").includes(event.key.toLowerCase()));
  // A key that is held down must not label pairs that nobody has read.
  if (!target || event.repeat) return;
  event.preventDefault();
  if (target.matches("button, a")) return target.click();
  target.closest("details")?.setAttribute("open", "");
  target.focus();
});
