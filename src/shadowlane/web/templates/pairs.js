{
  // A list that is still reading texts asks for itself again, until the user starts to work with it.
  const link = document.getElementById("read-on");
  if (link) {
    const timer = setTimeout(() => location.reload(), 100);
    const working = new AbortController();
    const pause = () => (clearTimeout(timer), stop(), working.abort());
    for (const name of ["pointerdown", "keydown"]) addEventListener(name, pause, { signal: working.signal });
  }
  const close = (kept) => document.querySelectorAll(".menu[open]").forEach((each) => each.contains(kept) || (each.open = false));
  addEventListener("click", (event) => close(event.target));
  addEventListener("keydown", (event) => event.key === "Escape" && close(null));
}
