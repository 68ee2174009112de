// A browser may keep even a no-store page for Back. What was typed outlives the reload, as a draft.
addEventListener("pageshow", (event) => event.persisted && location.reload());
