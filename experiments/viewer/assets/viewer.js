// Every page works without this. It adds live progress, and "/" to reach the search box.
const POLL_MS = 2000;

async function refresh() {
  try {
    const reply = await fetch(location.href);
    const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
    for (const part of document.querySelectorAll("[data-live]")) {
      const next = fresh.getElementById(part.id);
      // A part that holds the keyboard's focus is left alone until the focus moves on.
      if (next && !part.contains(document.activeElement)) part.replaceWith(next);
    }
  } catch {
    return; // The viewer has been closed.
  }
  watch();
}

function watch() {
  if (document.querySelector("[data-live]")) setTimeout(refresh, POLL_MS);
}

addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, select")) {
    event.preventDefault();
    search.focus();
  }
});
watch();
