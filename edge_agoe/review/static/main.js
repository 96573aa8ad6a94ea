// Starting the page, and which view a key goes to.

import { resume, undo } from "./answers.js";
import { pressConfirm, pressSkip } from "./bar.js";
import "./browse.js";
import "./deployments.js";
import "./empties.js";
import { keys as eventKeys } from "./event.js";
import { keys as groupKeys } from "./groups.js";
import { $, act, brighten, isBusy, load, notify, route, run } from "./page.js";
import "./progress.js";
import { setChoices } from "./species.js";

const keysOf = { event: eventKeys, groups: groupKeys };

function press(stroke) {
  const { key, target } = stroke;
  if (stroke.ctrlKey || stroke.metaKey || stroke.altKey || stroke.defaultPrevented) return;
  if (isBusy() || target.closest("input:not([type=range]), select, dialog")) return;
  // Someone who has tabbed to a button or a link means that one.
  if (key === "Enter" && target.matches("button, a, summary")) return;
  const own = keysOf[document.querySelector("main > section:not([hidden])")?.id];
  const action = { Enter: pressConfirm, s: pressSkip, u: () => act(undo), ...own }[key.length === 1 ? key.toLowerCase() : key];
  if (!action) return;
  stroke.preventDefault();
  // A key that is held down would confirm events unseen.
  if (!stroke.repeat || key.startsWith("Arrow")) action();
}

addEventListener("hashchange", () => {
  if ($("notice").classList.contains("error")) notify(""); // it was about the view that has been left
  run(route);
});
addEventListener("keydown", press);
addEventListener("click", ({ detail, target }) => {
  const control = target.closest("button, a, summary");
  if (detail) control?.blur(); // after a tap or a click, Enter still confirms
  if (control?.matches("nav a") && control.hash === location.hash) run(route);
});
$("undo").onclick = () => act(undo);
for (const slider of document.querySelectorAll(".brightness")) slider.oninput = () => brighten(slider.value);
run(resume);
run(async () => setChoices(await load("choices")));
run(route);
