// A browser may keep even a no-store page for Back. It is loaded again, unless that would lose what was typed.
addEventListener("pageshow", (event) => {
  const typed = [...document.querySelectorAll("textarea")].some((each) => each.value !== each.defaultValue);
  if (event.persisted && !typed) location.reload();
});
