// The species to choose from. Each keeps its place and its key in this browser.

import { $, CANT_TELL, EMPTY, key, make, plural, stored } from "./page.js";

const KEYS = 9;
const SHOWN = 24;

const order = stored(localStorage, "species", []);
let known = [];
let onChosen = () => {};

export function setChoices({ species, unassigned }) {
  const names = [...new Set([...order.get(), ...species.map(({ name }) => name)])];
  const byName = new Map([...known.filter(({ isNew }) => isNew), ...species].map((each) => [each.name, each]));
  known = names.filter((name) => byName.has(name) && ![EMPTY, CANT_TELL].includes(name)).map((name) => byName.get(name));
  order.set(known.map(({ name }) => name));
  $("question").hidden = !unassigned || location.hash === "#deployments";
  $("question").textContent = `${plural(unassigned, "card")} unassigned. Say which deployment.`;
  if (!$("picker").contains(document.activeElement)) draw();
}

// It is one element, which the view that is open puts in place with `insert`.
export function openPicker(insert, listener) {
  onChosen = listener;
  $("search").value = "";
  insert($("picker"));
  draw();
}

const fold = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
const typed = () => $("search").value.toLowerCase().replace(/[\s_;]+/g, " ").trim();
const everything = () => [{ name: EMPTY, key: "E" }, ...known.map((each, place) => ({ ...each, key: place < KEYS && place + 1 })), { name: CANT_TELL, key: "?" }];
const exact = () => everything().find(({ name }) => name === typed());

function draw() {
  const rank = ({ name }) => (fold(name) === fold(typed()) ? 0 : fold(name).startsWith(fold(typed())) ? 1 : 2);
  const fits = everything().filter(({ name, taxon }) => fold(`${name}\n${taxon ?? ""}`).includes(fold(typed())));
  const shown = typed() ? fits.sort((a, b) => rank(a) - rank(b)).slice(0, SHOWN) : fits.filter((each, place) => each.key || place <= SHOWN);
  const buttons = shown.map((each) => make("button", { onclick: () => choose(each.name) }, each.name, !typed() && each.key && key(String(each.key))));
  if (typed() && !exact()) buttons.push(make("button", { className: "new", onclick: () => choose(typed()) }, `Add “${typed()}”`));
  $("species").replaceChildren(...buttons);
}

function choose(name) {
  if (!everything().some((each) => each.name === name)) order.set((known = [...known, { name, isNew: true }]).map((each) => each.name));
  $("search").value = "";
  document.activeElement.blur();
  draw();
  onChosen(name);
}

export const speciesKeys = { e: () => choose(EMPTY), "?": () => choose(CANT_TELL), "/": () => $("search").focus() };
for (let number = 1; number <= KEYS; number++) speciesKeys[number] = () => known[number - 1] && choose(known[number - 1].name);

$("search").oninput = draw;
// Enter takes a whole name, or one that is like no other. For a part of a name, it offers the choice.
$("search").onkeydown = (stroke) => {
  if (stroke.key === "Escape") stroke.target.blur();
  if (stroke.key !== "Enter" || stroke.isComposing || !typed()) return;
  stroke.preventDefault();
  if (exact() || $("species").children.length === 1) choose(typed());
  else $("species").firstChild.focus();
};
