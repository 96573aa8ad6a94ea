// Events whose animals look alike, to name at once. Only the frames that are shown get the name.

import { $, ANIMAL, EMPTY, act, ask, make, plural, rest, save, show, thumbnail } from "./page.js";

const skipped = [];
let events;

export async function openGroups() {
  const next = await ask("group", { skipped });
  if (next.events.length) return open(next.events);
  skipped.length = 0;
  rest("No events that look alike are waiting. Go on with the queue.");
}

async function open(given) {
  const { species } = await ask("choices");
  events = given;
  $("group-rows").replaceChildren(...events.map(row));
  $("group-known").replaceChildren(...species.map(({ name }) => make("option", { value: name })));
  const [guess] = events[0].flatMap(({ said }) => said).filter(({ species }) => ![ANIMAL, EMPTY].includes(species));
  $("group-species").value = guess?.species ?? "";
  draw();
  show("groups");
  scrollTo(0, 0);
}

function row(frames, place) {
  const tiles = frames.map(({ sha256, file }) => {
    const tile = make("button", { ariaPressed: "false" }, thumbnail(`${sha256}?crop=1`, file), make("span", {}, "left out"));
    tile.onclick = () => leaveOut([tile]);
    return tile;
  });
  const whole = make("button", { ariaLabel: `Leave out row ${place + 1}`, onclick: () => leaveOut(tiles) }, "✕");
  return make("div", { className: "row" }, whole, make("div", { className: "tiles" }, ...tiles));
}

// If they are all left out already, they come back.
function leaveOut(tiles) {
  const anyIn = tiles.some((tile) => tile.ariaPressed === "false");
  for (const tile of tiles) tile.ariaPressed = String(anyIn);
  draw();
}

function chosen() {
  const tiles = $("group-rows").querySelectorAll(".tiles button");
  return events.flat().filter((_, place) => tiles[place].ariaPressed === "false");
}

const counted = (frames) => plural(new Set(frames.map(({ event }) => event)).size, "event");

function draw() {
  $("confirm-group").disabled = !chosen().length || !$("group-species").value.trim();
  $("confirm-group").replaceChildren(`Name ${counted(chosen())} `, make("kbd", {}, "↵"));
}

async function confirm() {
  if ($("confirm-group").disabled) return;
  const [given, frames, species] = [events, chosen(), $("group-species").value.trim()];
  const answer = Object.fromEntries(frames.map(({ sha256 }) => [sha256, [{ species }]]));
  await save(answer, `${species} in ${counted(frames)}`, () => open(given));
  await openGroups();
}

function skip() {
  skipped.push(events[0][0].event);
  return openGroups();
}

export const keys = { Enter: () => act(confirm), s: () => act(skip) };
$("confirm-group").onclick = keys.Enter;
$("skip-group").onclick = keys.s;
$("group-species").oninput = draw;
$("group-species").onkeydown = ({ key, isComposing, repeat }) => {
  if (key === "Enter" && !isComposing && !repeat) keys.Enter();
};
