// What every view shares: building elements, asking the station, and telling the ranger.

export const EMPTY = "empty";
export const CANT_TELL = "can't tell";
export const $ = (id) => document.getElementById(id);
export const main = document.querySelector("main");
export const percent = (share) => `${Math.round(100 * share)}%`;
export const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const key = (name) => make("kbd", { ariaHidden: "true" }, name);
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

// Strings become text nodes, so a name can never turn into markup.
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

export const thumbnail = (sha256, alt) => make("img", { loading: "lazy", src: `images/${sha256}`, alt });

export function describe(seen) {
  return seen.map(({ species, count }) => (count ? `${species} ×${count}` : species)).join(" + ");
}

// A value that outlasts a reload: in sessionStorage for this tab, or in localStorage for good.
export function stored(storage, name, initial) {
  return {
    get: () => JSON.parse(storage.getItem(name)) ?? initial,
    set: (value) => storage.setItem(name, JSON.stringify(value)),
  };
}

export function show(id) {
  for (const view of main.querySelectorAll(":scope > section")) view.hidden = view.id !== id;
  $("bar").hidden = true;
  main.scrollTo(0, 0);
}

export function rest(...sentences) {
  $("done").textContent = sentences.filter(Boolean).join(" ");
  show("done");
}

// `kind` is "error", or "offline" for one that ends when the station answers again.
export function notify(text, kind = "") {
  $("notice").textContent = text;
  $("notice").className = `grow ${kind}`;
}

export function brighten(value) {
  document.body.style.setProperty("--brightness", value);
  for (const slider of document.querySelectorAll(".brightness")) slider.value = value;
}

export class Offline extends Error {}
export class Conflict extends Error {}

export async function ask(path, body) {
  const headers = { "Content-Type": "application/json" };
  const options = body ? { method: "POST", headers, body: JSON.stringify(body) } : {};
  let response, text;
  try {
    response = await fetch(`api/${path}`, { ...options, signal: AbortSignal.timeout?.(30000) });
    text = await response.text();
  } catch {
    throw new Offline("The station does not answer. Check the Wi-Fi.");
  }
  if ($("notice").classList.contains("offline")) notify("");
  if (response.ok) {
    const view = JSON.parse(text);
    if ("outdated" in view) {
      $("outdated").hidden = !view.outdated;
      $("outdated").textContent = `The station is still updating its guesses for ${plural(view.outdated, "image")}.`;
    }
    return view;
  }
  const { detail } = text.startsWith("{") ? JSON.parse(text) : {};
  throw new (response.status === 409 ? Conflict : Error)(detail ?? `The station failed (${response.status}). See its log.`);
}

const RETRY_MILLISECONDS = 1000;

// For what is safe to do twice. It goes on until the station answers.
export async function insist(task, meanwhile) {
  for (;;) {
    try {
      return await task();
    } catch (error) {
      if (!(error instanceof Offline)) throw error;
      notify(`${error.message} ${meanwhile}`, "offline");
      await pause(RETRY_MILLISECONDS);
    }
  }
}

export const load = (path, body) => insist(() => ask(path, body), "Trying again.");

let work = Promise.resolve();
let pending = 0;

// Tasks run in order, and the page is marked busy meanwhile. It takes no taps or keys then, so what is
// being saved stays as it is.
export function run(task) {
  pending += 1;
  document.body.ariaBusy = "true";
  work = work
    .then(task)
    .catch((error) => notify(error.message, error instanceof Offline ? "offline" : "error"))
    .finally(() => (document.body.ariaBusy = String(--pending > 0)));
}

// For a tap or a key, which must not wait and then land on something else.
export function act(task) {
  if (!pending) run(task);
}

export const isBusy = () => pending > 0;

const views = new Map();

// `open` takes the rest of an address such as #event/12?back=browse, as "12" and its parameters.
export const addView = (name, open) => views.set(name, open);

export async function route() {
  const [path, query] = location.hash.slice(1).split("?");
  const [given, argument] = path.split("/");
  const [name, parameters] = [views.has(given) ? given : "queue", new URLSearchParams(query)];
  const tab = name === "event" ? (parameters.get("back") ?? "browse").split(/[/?]/)[0] : name;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash.split("?")[0] === `#${tab}` ? "page" : null;
  try {
    await views.get(name)(argument, parameters);
  } catch (error) {
    rest(error.message, "Choose a view above."); // and not what was there, which may have been answered
  }
}

export function go(address) {
  history.replaceState(null, "", `#${address}`);
  return route();
}
