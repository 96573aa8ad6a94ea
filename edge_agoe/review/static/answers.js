// Saving and undoing. Each is noted before it is sent, and sent until the station says what came of
// it, through a lost reply or a reload. So the page says "Saved" for just what is in the database.

import { $, ask, go, insist, notify, stored } from "./page.js";
import { rangerName } from "./settings.js";

const MOST_UNDOS = 100;
const unanswered = stored(sessionStorage, "unanswered", null);
const undoable = stored(sessionStorage, "undoable", []);
const drafts = new Map(); // by change
let undone;

export const randomName = () => [...crypto.getRandomValues(new Uint8Array(12))].map((byte) => byte.toString(16).padStart(2, "0")).join("");

// `summary` names the answer, and `address` shows it again after an undo. Returns the new species.
export async function save(frames, summary, address, draft) {
  const news = await send({ path: "labels", body: { id: randomName(), ranger: rangerName(), frames }, summary, address });
  drafts.set(undoable.get().at(-1).change, draft);
  if (drafts.size > MOST_UNDOS) drafts.delete(drafts.keys().next().value);
  return news;
}

// The draft of the answer that has just been undone, if this page has not been reloaded since.
export function takeUndone() {
  const draft = undone;
  undone = null;
  return draft;
}

export function remember(entry) {
  setUndoable([...undoable.get(), entry].slice(-MOST_UNDOS));
}

export async function undo() {
  const { path = "undo", change, summary, address } = undoable.get().at(-1) ?? {};
  if (!change) return;
  await send({ path, body: { change }, summary, isUndo: true });
  undone = path === "undo" ? drafts.get(change) : null;
  await go(address);
}

export async function resume() {
  setUndoable(undoable.get());
  if (unanswered.get()) await send(unanswered.get());
}

async function send(request) {
  const { path, body, summary, address, isUndo } = request;
  unanswered.set(request);
  try {
    const reply = await insist(() => ask(path, body), `Not ${isUndo ? "undone" : "saved"} yet; it is sent again until it is.`);
    if (isUndo) return notify(`Undid: ${summary}.`);
    remember({ change: reply.change, summary, address });
    const news = Object.entries(reply.new_species);
    const notes = news.map(([name, near]) => (near ? ` ${name} is new. If you meant ${near}, undo.` : ` ${name} is new.`));
    notify(`Saved: ${summary}.${notes.join("")}`);
    return news;
  } finally {
    if (isUndo) setUndoable(undoable.get().slice(0, -1));
    unanswered.set(null);
  }
}

function setUndoable(entries) {
  undoable.set(entries);
  $("undo").disabled = !entries.length;
  $("undo").title = entries.at(-1)?.summary ?? "";
}
