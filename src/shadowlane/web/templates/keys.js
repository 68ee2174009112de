// The cookie is sent only below a secret path. This storage, unlike a cookie, belongs to one port.
const [, root, page] = location.pathname.match(/^(\/[0-9a-f]{32}(?=\/))?(.*)/);
try {
  if (!document.getElementById("signed-out")) root && localStorage.setItem("root", root);
  else if (localStorage.root && localStorage.root !== root && !document.querySelector("textarea")) location.replace(localStorage.root + page + location.search + location.hash);
} catch {} // Without storage, only the printed link signs in.
let sent = false;
addEventListener("pageshow", () => (sent = false));
addEventListener("submit", (event) => {
  // Just after a label, the choices are dimmed: a key that is pressed twice must not label a pair that nobody has read.
  if (sent || event.target.querySelector(".unread")?.getAnimations().length) return event.preventDefault();
  sent = event.target.method === "post";
});
const unsaved = document.getElementById("unsaved"); // Only the queue's page has it.
// Typed text stays with its own pair through a reload, Back or a restart of the server, until the tab is closed.
for (const field of document.querySelectorAll("[data-limit]")) {
  const draft = `draft ${field.form.dataset.draft} ${field.name}`;
  const keep = () => {
    try {
      sessionStorage.setItem(draft, field.value);
      if (unsaved) sessionStorage.setItem(`unsaved ${field.form.dataset.draft}`, unsaved.dataset.queue);
    } catch {}
  };
  const check = () => {
    const limit = Number(field.dataset.limit);
    let length = 0; // In characters, as the server counts.
    for (const _ of field.value.trim()) length++;
    const counts = [length, limit].map((each) => each.toLocaleString("en"));
    field.setCustomValidity(length > limit ? `This has ${counts[0]} characters, and can have up to ${counts[1]}.` : "");
  };
  try {
    if (!field.closest(".refused")) field.value = sessionStorage.getItem(draft) ?? field.value;
  } catch {} // Without storage, only the page has it.
  if (field.matches("textarea") && field.value) keep(); // An undone clearance's reason is on this page alone.
  check();
  field.addEventListener("input", () => (check(), keep()));
}
// The queue may give a pair to another reviewer. What was typed for it is then shown until it is discarded.
if (unsaved) {
  try {
    sessionStorage.removeItem(`unsaved ${unsaved.dataset.saved}`);
    const shown = `unsaved ${document.querySelector(".judge")?.dataset.draft}`;
    const left = Object.keys(sessionStorage).filter((key) => key.startsWith("unsaved ") && key !== shown && sessionStorage[key] === unsaved.dataset.queue);
    const add = (tag, properties) => unsaved.querySelector("div").append(Object.assign(document.createElement(tag), properties));
    for (const key of left) {
      for (const [name, heading] of [["note", "Note"], ["reference", "Reference answer"]]) {
        const text = sessionStorage.getItem(`${key.replace("unsaved", "draft")} ${name}`);
        if (!text?.trim()) continue;
        add("h4", { textContent: heading });
        add("p", { textContent: text, className: "text quote" });
        unsaved.hidden = false;
      }
    }
    unsaved.querySelector("button").addEventListener("click", () => {
      for (const key of left) sessionStorage.removeItem(key);
      unsaved.hidden = true;
    });
  } catch {} // Without storage, there are no drafts.
}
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
