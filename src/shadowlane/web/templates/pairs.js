{
  // A list that is still reading texts asks for itself again, until the user starts to work with it.
  const link = document.getElementById("read-on");
  const timer = link && setTimeout(() => !document.querySelector(".menu[open], .list-tools :focus") && location.reload(), 250);
  for (const name of ["pointerdown", "keydown"]) addEventListener(name, () => clearTimeout(timer));
  const close = (kept) => document.querySelectorAll(".menu[open]").forEach((each) => each.contains(kept) || (each.open = false));
  addEventListener("click", (event) => close(event.target));
  addEventListener("keydown", (event) => event.key === "Escape" && close(null));
}
