// Many events on one sheet, a row for each, with one Confirm for them all.

import { save } from "./answers.js";
import { drawBar, openBar } from "./bar.js";
import { Draft } from "./draft.js";
import { $, Conflict, EMPTY, addView, ask, describe, go, load, make, notify, plural, show } from "./page.js";
import { Queue, aboutHidden } from "./queue.js";
import { openPicker, setChoices, speciesKeys } from "./species.js";
import { enlarge } from "./viewer.js";

const ALIKE = "These look alike. A species names them all, or the row whose name you have tapped.";
const SURE = "The station is fairly sure of these. Tap a row's name to correct it.";

const queue = new Queue("sheet");
let rows, selected, areAlike;

addView("groups", async (numbers) => {
  const again = numbers?.split(",").map((number) => `event=${number}`);
  const sheet = again ? await load(`events?${again.join("&")}`) : await queue.next();
  if (!sheet.events.length) return queue.end("No group is waiting. Go on with the queue.", sheet);
  [rows, selected, areAlike] = [sheet.events.map(row), null, sheet.alike !== false];
  const hint = "Tap a frame if it is empty, or is not. ✕ leaves a row to the queue.";
  $("groups-why").textContent = [areAlike ? ALIKE : SURE, hint, aboutHidden(sheet.hidden)].filter(Boolean).join(" ");
  $("group-rows").replaceChildren(...rows.map(({ element }) => element));
  show("groups");
  openPicker((picker) => $("group-rows").before(picker), choose);
  openBar({ tiles: [...$("group-rows").querySelectorAll(".tile")], state, confirm, skip });
  draw();
  ask("choices").then(setChoices, () => {});
});

function row({ event, site, taken, frames }, place) {
  const own = { event, draft: new Draft(frames), isOut: false };
  const button = (text, ariaLabel, change) => make("button", { ariaLabel, onclick: () => (change(), draw()) }, text);
  // A frame with one box shows that crop, and any other the whole picture.
  own.tiles = own.draft.frames.map(({ sha256, file, boxes }, where) => {
    const picture = make("img", { loading: "lazy", src: `images/${sha256}${boxes.length === 1 ? "?crop=1" : ""}`, alt: file });
    return make("button", { className: "tile", onclick: () => (own.draft.toggleEmpty(where), draw()) }, picture, make("span", { className: "caption" }));
  });
  own.name = make("button", { className: "name", onclick: () => select(selected === own ? null : own) });
  own.out = button("✕", `Leave out row ${place + 1}`, () => (own.isOut = !own.isOut));
  const closer = button("▶", `Play row ${place + 1}`, () => enlarge(frames));
  const about = make("div", { className: "about" }, own.name, own.out, closer, make("small", {}, `${site}, ${taken ?? "undated"}`));
  own.element = make("div", { className: "group-row" }, about, make("div", { className: "tiles" }, ...own.tiles));
  return own;
}

// The species to choose from come to the row.
function select(one) {
  selected = one;
  openPicker((picker) => (one ? one.element.after(picker) : $("group-rows").before(picker)), choose);
  draw();
  if (one) $("picker").scrollIntoView({ block: "nearest" });
}

function choose(species) {
  if (!selected && !areAlike) return notify("Tap a row's name first.");
  for (const { draft } of selected ? [selected] : chosen()) draft.choose(species);
  select(null);
}

const chosen = () => rows.filter(({ isOut }) => !isOut);

function draw() {
  for (const each of rows) {
    const { draft, tiles, name, out, element, isOut } = each;
    const animals = draft.species(null).filter((species) => species !== EMPTY);
    name.textContent = draft.isComplete ? animals.join(" + ") || EMPTY : "Name it";
    name.ariaPressed = String(each === selected);
    out.ariaPressed = String(isOut);
    element.classList.toggle("out", isOut);
    draft.frames.forEach(({ seen }, where) => {
      tiles[where].classList.toggle("empty", seen[0]?.species === EMPTY);
      tiles[where].lastChild.textContent = isOut ? "left out" : describe(seen) || "?";
    });
  }
  $("groups").classList.toggle("by-row", !areAlike);
  drawBar();
}

function state() {
  const isReady = chosen().every(({ draft }) => draft.isComplete);
  const words = chosen().length ? `Confirm ${plural(chosen().length, "event")}` : "Next";
  return { words: isReady ? words : null, missing: "Choose a species" };
}

async function confirm() {
  const names = new Set(chosen().flatMap(({ draft }) => draft.species(null)));
  const frames = Object.assign({}, ...chosen().map(({ draft }) => draft.answer()));
  const address = `groups/${rows.map(({ event }) => event)}`;
  try {
    if (chosen().length) await save(frames, `${plural(chosen().length, "event")} of ${[...names].join(", ")}`, address);
  } catch (error) {
    if (!(error instanceof Conflict)) throw error;
    notify(`${error.message} Here they are as they stand now.`, "error");
    return go(address);
  }
  queue.skipped.push(...rows.filter(({ isOut }) => isOut).map(({ event }) => event));
  await go("groups");
}

function skip() {
  queue.skipped.push(...rows.map(({ event }) => event));
  return go("groups");
}

const move = (by) => select(rows[(rows.indexOf(selected) + by + rows.length + (!selected && by < 0)) % rows.length]);

export const keys = {
  ...speciesKeys,
  ArrowDown: () => move(1),
  ArrowUp: () => move(-1),
  x: () => selected?.out.click(),
};
