// Which view shows, and which one a key goes to.

import { openBrowse } from "./browse.js";
import { keys as emptiesKeys, openEmpties } from "./empties.js";
import { keys as eventKeys, openEvent, openQueue } from "./event.js";
import { keys as groupKeys, openGroups } from "./groups.js";
import { $, act, brighten, run, undo } from "./page.js";
import { openProgress } from "./progress.js";
import { announceCards, openUnassigned } from "./unassigned.js";

const views = new Map(
  Object.entries({ event: openEvent, groups: openGroups, empties: openEmpties, browse: openBrowse, progress: openProgress, unassigned: openUnassigned }),
);
const keysOf = { event: eventKeys, groups: groupKeys, empties: emptiesKeys };

function route() {
  const [name, number] = location.hash.slice(1).split("/");
  const tab = name === "event" ? "browse" : views.has(name) ? name : "queue";
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = String(link.hash === `#${tab}`);
  run(() => (views.get(name) ?? openQueue)(number));
  run(() => void announceCards().catch(() => {})); // no answer waits for it
}

function press(stroke) {
  const { key, target } = stroke;
  if (stroke.ctrlKey || stroke.metaKey || stroke.altKey || target.matches("input:not([type=range]), select")) return;
  // Someone who has tabbed to a button or a link means that one.
  if (key === "Enter" && target.matches("button, a, summary")) return;
  const keys = { u: () => act(undo), ...keysOf[document.querySelector("main > :not([hidden])")?.id] };
  const action = keys[key.length === 1 ? key.toLowerCase() : key];
  if (!action) return;
  stroke.preventDefault();
  // A key that is held down would confirm events unseen.
  if (!stroke.repeat || key.startsWith("Arrow")) action();
}

addEventListener("hashchange", route);
addEventListener("keydown", press);
addEventListener("click", ({ detail, target }) => {
  const control = target.closest("button, a, summary");
  if (detail) control?.blur(); // after a tap or a click, Enter still confirms
  if (control?.matches("nav a") && control.hash === location.hash) route();
});
$("undo").onclick = () => act(undo);
$("brightness").oninput = $("grid-brightness").oninput = ({ target }) => brighten(target.value);
route();
