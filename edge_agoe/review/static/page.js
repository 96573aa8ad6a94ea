// What every view shares: building elements, asking the station, and telling the ranger.

export const EMPTY = "empty";
export const CANT_TELL = "can't tell";
export const ANIMAL = "animal"; // what the station says of a species that it cannot name
export const $ = (id) => document.getElementById(id);
export const percent = (share) => `${Math.round(100 * share)}%`;
export const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// Strings become text nodes, so a name can never turn into markup.
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

export const thumbnail = (sha256, alt) => make("img", { loading: "lazy", src: `images/${sha256}`, alt });

export function describe(said) {
  return said.map(({ species, count }) => (count ? `${species} ×${count}` : species)).join(" + ");
}

export function show(id) {
  for (const view of document.querySelector("main").children) view.hidden = view.id !== id;
}

export function rest(text) {
  $("done").textContent = text;
  show("done");
}

export function notify(text, isError = false) {
  $("notice").textContent = text;
  $("notice").className = isError ? "error" : "";
}

export function brighten(value) {
  document.body.style.setProperty("--brightness", value);
  $("brightness").value = $("grid-brightness").value = value;
}

export async function ask(path, body) {
  const headers = { "Content-Type": "application/json" };
  const options = body ? { method: "POST", headers, body: JSON.stringify(body) } : {};
  const response = await fetch(`api/${path}`, { ...options, signal: AbortSignal.timeout?.(30000) }).catch(() => {
    throw new Error("The station does not answer. Check the Wi-Fi, and try again.");
  });
  const answer = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(answer.detail ?? `The station failed (${response.status}). See its log.`);
  return answer;
}

let work = Promise.resolve();
let pending = 0;

// Tasks run in order, and the page is marked busy meanwhile.
export function run(task) {
  pending += 1;
  document.body.ariaBusy = "true";
  work = work
    .then(task)
    .catch((error) => notify(error.message, true))
    .finally(() => (document.body.ariaBusy = String(--pending > 0)));
}

// For an answer: a second tap must not land on an event that the ranger has not seen.
export function act(task) {
  if (!pending) run(task);
}

const undoable = [];

// `takeBack` undoes a change and says so, and `again` shows what it was about.
export function remember(takeBack, again) {
  undoable.push({ takeBack, again });
  $("undo").disabled = false;
}

export async function save(frames, summary, again) {
  const { change, new_species: added } = await ask("labels", { frames, identified_by: $("identified-by").value });
  if (change) {
    remember(async () => `Undid the labels of ${plural((await ask("undo", { change })).images, "frame")}.`, again);
  }
  const notes = Object.entries(added)
    .filter(([name]) => name !== EMPTY)
    .map(([name, near]) => (near ? ` ${name} is new. If you meant ${near}, undo.` : ` ${name} is new.`));
  notify(`Saved: ${summary}.${notes.join("")}`);
}

export async function undo() {
  if (!undoable.length) return;
  const said = await undoable.at(-1).takeBack();
  const { again } = undoable.pop();
  $("undo").disabled = !undoable.length;
  notify(said);
  await again();
}
