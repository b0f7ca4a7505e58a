// Every page works without this. It keeps a page true or says that it is not, and adds "/" to search.
const POLL_MS = 2000;

async function text(address) {
  const reply = await fetch(address, { signal: AbortSignal.timeout(60000) });
  if (!reply.ok) throw new Error(reply.statusText);
  return reply.text();
}

async function redraw() {
  const main = document.querySelector("main");
  const fresh = new DOMParser().parseFromString(await text(location.href), "text/html");
  const parts = () => [...main.querySelectorAll("a, summary, button, [tabindex]")];
  const focused = parts().indexOf(document.activeElement);
  const title = (part) => part.querySelector("summary").textContent;
  const opened = new Set([...main.querySelectorAll("details[open]")].map(title));
  const picked = new Map([...main.querySelectorAll("select")].map((list) => [list.name, list.value]));
  main.replaceChildren(...fresh.querySelector("main").childNodes);
  for (const list of main.querySelectorAll("select")) {
    const value = picked.get(list.name);
    if ([...list.options].some((option) => option.value === value)) list.value = value;
  }
  for (const part of main.querySelectorAll("details")) part.open ||= opened.has(title(part));
  parts()[focused]?.focus({ preventScroll: true });
  document.body.dataset.version = fresh.body.dataset.version;
}

async function poll() {
  let stale = "";
  try {
    if ((await text(`/version${location.search}`)) !== document.body.dataset.version) {
      const isTyping = document.activeElement.matches("main input, main select");
      if (document.querySelector("[data-live]") && !isTyping) await redraw();
      else stale = "changed";
    }
  } catch {
    stale = "unreachable";
  }
  for (const notice of document.querySelectorAll(".stale")) notice.hidden = notice.id !== stale;
  setTimeout(poll, POLL_MS);
}

// What is open or picked is kept with the page's place in the history, so that Back finds it so.
function remember() {
  const open = [...document.querySelectorAll("details")].flatMap((part, at) => (part.open ? [at] : []));
  const picked = [...document.querySelectorAll("select")].map((list) => list.value);
  history.replaceState({ open, picked }, "");
}

function restore() {
  if (!history.state) return;
  const { open, picked } = history.state;
  document.querySelectorAll("details").forEach((part, at) => (part.open = open.includes(at)));
  document.querySelectorAll("select").forEach((list, at) => {
    if ([...list.options].some((option) => option.value === picked[at])) list.value = picked[at];
  });
}

restore();
for (const kind of ["toggle", "change"]) addEventListener(kind, remember, true);
addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.matches("input, select")) {
    event.preventDefault();
    search.focus();
  }
});
if ("version" in document.body.dataset) setTimeout(poll, POLL_MS);
