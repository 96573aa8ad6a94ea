// One event: its frames, and the ways to say what they show.

import { drawBoxes, onDrawn, onStage } from "./boxes.js";
import { Draft } from "./draft.js";
import { $, CANT_TELL, EMPTY, act, ask, brighten, describe, make, notify, percent, rest, save, show, thumbnail } from "./page.js";
import { drawTags, onTagged, toggleTags } from "./tags.js";

const SHOWN_SPECIES = 9;
const ZOOM = 3;
const MOST_ZOOM = 8;
const WHY = {
  doubtful: "The station is in doubt.",
  disputed: "The station and its teacher disagree.",
  typical: "The first of a common kind.",
  novel: "Unlike anything labelled.",
  random: "A random check. Please do not skip it.",
};

const skipped = [];
let known = []; // in an order that lasts, so that a species keeps its key and its place
let event, draft, current, byFrame, isSecond, followsAnimal, leave;

export async function openQueue() {
  const next = await ask("next", { skipped });
  if (next.event === null) {
    const some = skipped.splice(0).length ? " Those that you skipped come back with the next look." : "";
    const unchecked = next.unchecked ? " Some are hidden until they have been checked for people." : "";
    return rest(`No event is waiting.${some}${unchecked}`);
  }
  await open(next, openQueue);
}

export async function openEvent(number) {
  await open(await ask(`events/${number}`), () => (location.hash = "browse"));
}

async function open(given, afterwards) {
  const { species } = await ask("choices");
  const order = (each) => known.findIndex(({ name }) => name === each.name) + 1 || known.length + 1;
  known = species.filter(({ name }) => name !== EMPTY).sort((a, b) => order(a) - order(b));
  [event, draft, leave] = [given, new Draft(given.frames), afterwards];
  byFrame = isSecond = false;
  current = clearest();
  $("event-title").textContent = `${event.camera}, ${event.taken ?? "undated"}`;
  $("event-why").textContent = WHY[event.reason] ?? "";
  $("event").dataset.event = event.event;
  $("search").value = "";
  $("skip").replaceChildren(event.reason ? "Skip " : "Back ", make("kbd", {}, "S"));
  $("strip").replaceChildren(
    ...event.frames.map(({ sha256, file }, place) =>
      make("button", { onclick: () => look(place) }, thumbnail(sha256, file), make("span")),
    ),
  );
  show("event");
  zoom(false);
  editBoxes(false);
  look(current);
}

// The frame with the largest sure box, or else the first that is not empty.
function clearest() {
  const merits = event.frames.map(({ said }) => {
    const sizes = said.flatMap(({ boxes }) => boxes.map(([, , width, height, score]) => score * Math.sqrt(width * height)));
    return Math.max(0, ...sizes) + said.some(({ species }) => species !== EMPTY);
  });
  return merits.indexOf(Math.max(...merits));
}

const place = () => (byFrame ? current : null);

function look(where) {
  current = (where + event.frames.length) % event.frames.length;
  const { sha256, file } = event.frames[current];
  const isZoomed = $("zoom").ariaPressed === "true";
  Object.assign($("picture"), { src: `images/${sha256}${isZoomed ? "?full=1" : ""}`, alt: file });
  if (followsAnimal) zoomToAnimal();
  draw();
  const tile = $("strip").children[current];
  $("strip").scrollLeft = tile.offsetLeft - ($("strip").clientWidth - tile.clientWidth) / 2;
}

// `x` and `y` are shares of the picture, and that point comes to the middle.
function zoom(isOn, x = 0.5, y = 0.5, factor = ZOOM) {
  const stage = $("stage");
  followsAnimal &&= isOn;
  $("zoom").ariaPressed = String(isOn);
  stage.style.setProperty("--zoom", isOn ? factor : 1);
  stage.scrollTo((x * factor - 0.5) * stage.clientWidth, (y * factor - 0.5) * stage.clientHeight);
}

// The best box fills about two thirds of the stage. A frame with none keeps the view as it is.
function zoomToAnimal() {
  const [box] = draft.boxes(current);
  if (!box) return;
  const [x, y, width, height] = box.edges;
  const [[left, top], [right, bottom]] = [[x, y], [x + width, y + height]].map((at) => onStage(event.frames[current], ...at));
  const factor = Math.min(MOST_ZOOM, Math.max(1, 2 / 3 / Math.max(right - left, bottom - top)));
  zoom(true, (left + right) / 2, (top + bottom) / 2, factor);
}

// With no point given, it goes to the animal, and follows it from frame to frame.
function toggleZoom(...point) {
  const isOn = $("zoom").ariaPressed !== "true";
  followsAnimal = isOn && !point.length;
  zoom(isOn, ...point);
  look(current);
}

function editBoxes(isOn) {
  $("edit-boxes").ariaPressed = String(isOn);
  $("boxes").classList.toggle("editing", isOn);
  if (isOn) notify("Drag to draw a box. Tap one to drop it.");
}

function draw() {
  drawBoxes(event.frames[current], draft.boxes(current), {
    drop: changing((box) => draft.dropBox(box, current)),
    rename: changing((box) => draft.renameBox(box, current)),
  });
  draft.frames.forEach(({ seen }, where) => {
    const [first] = event.frames[where].said;
    const shown = seen.length ? seen : event.frames[where].said;
    const isGuess = first && first.source !== "ranger" && describe(shown) === describe([first]);
    const sureness = isGuess && first.confidence !== null ? ` ${percent(first.confidence)}` : "";
    const tile = $("strip").children[where];
    tile.ariaCurrent = String(where === current);
    tile.lastChild.textContent = (describe(shown) || "?") + sureness;
  });
  for (const button of $("scope").querySelectorAll("[data-scope]")) {
    button.ariaPressed = String((button.dataset.scope === "frame") === byFrame);
  }
  $("second").ariaPressed = String(isSecond);
  $("count").value = draft.count(place()) ? `×${draft.count(place())}` : "count";
  $("confirm").disabled = !draft.isComplete;
  const words = draft.isComplete ? [`Confirm ${draft.summary()} `, make("kbd", {}, "↵")] : ["Choose a species"];
  $("confirm").replaceChildren(...words);
  drawTags(draft.tags(place()));
  drawChoices();
}

function drawChoices() {
  const fold = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
  const typed = $("search").value.trim().replace(/[\s_]+/g, " ");
  const rank = ({ name }) => (fold(name) === fold(typed) ? 0 : fold(name).startsWith(fold(typed)) ? 1 : 2);
  const all = [{ name: EMPTY }, ...known];
  const fits = all.filter(({ name, taxon }) => fold(`${name}\n${taxon ?? ""}`).includes(fold(typed)));
  const shown = (typed ? fits.sort((a, b) => rank(a) - rank(b)) : fits).slice(0, SHOWN_SPECIES + 1);
  const buttons = shown.map(({ name }, key) =>
    make("button", { onclick: () => choose(name) }, name, !typed && make("kbd", {}, key ? String(key) : "E")),
  );
  if (typed && !all.some(({ name }) => name === typed.toLowerCase())) {
    buttons.push(make("button", { className: "new", onclick: () => choose(typed) }, `Add “${typed}”`));
  }
  $("species").replaceChildren(...buttons);
}

function choose(species) {
  act(async () => {
    const isFinal = !byFrame && !isSecond;
    draft.choose(species, place(), isSecond);
    if (![EMPTY, CANT_TELL].includes(species) && !known.some(({ name }) => name === species)) known.push({ name: species });
    $("search").value = "";
    $("search").blur();
    const goesOn = byFrame && !isSecond && current + 1 < event.frames.length;
    isSecond = false;
    look(current + goesOn);
    if (isFinal) await confirm();
  });
}

async function confirm() {
  if (!draft.isComplete) return;
  const [given, afterwards] = [event, leave];
  await save(draft.answer(), draft.summary(), () => open(given, afterwards));
  await afterwards();
}

function skip() {
  if (event.reason) skipped.push(event.event);
  return leave();
}

function changing(change) {
  return (given) => {
    change(given);
    draw();
  };
}

const count = (step) => changing(() => draft.setCount(Math.max(0, draft.count(place()) + step), place()));

export const keys = {
  Enter: () => act(confirm),
  ArrowLeft: () => look(current - 1),
  ArrowRight: () => look(current + 1),
  "/": () => $("search").focus(),
  "?": () => choose(CANT_TELL),
  "+": count(1),
  "=": count(1),
  "-": count(-1),
  a: changing(() => (isSecond = !isSecond)),
  b: () => brighten((Math.floor($("brightness").value) % 4) + 1),
  d: () => editBoxes($("edit-boxes").ariaPressed !== "true"),
  e: () => choose(EMPTY),
  x: changing(() => draft.boxes(current).length && draft.dropBox(draft.boxes(current).at(-1), current)),
  f: changing(() => (byFrame = !byFrame)),
  s: () => act(skip),
  t: toggleTags,
  z: () => toggleZoom(),
};
for (let key = 1; key <= SHOWN_SPECIES; key++) keys[key] = () => known[key - 1] && choose(known[key - 1].name);

const buttons = { confirm: "Enter", more: "+", fewer: "-", second: "a", skip: "s", zoom: "z", "edit-boxes": "d", "cant-tell": "?" };
for (const [id, key] of Object.entries(buttons)) $(id).onclick = keys[key];
for (const button of $("scope").querySelectorAll("[data-scope]")) {
  button.onclick = changing(() => (byFrame = button.dataset.scope === "frame"));
}
$("picture").onclick = ({ offsetX, offsetY, target }) =>
  toggleZoom(offsetX / target.clientWidth, offsetY / target.clientHeight);
onDrawn(changing((edges) => draft.addBox(edges, current)));
onTagged((name, value) => changing(() => draft.setTag(name, value, place()))());
$("search").oninput = drawChoices;
$("search").onkeydown = ({ key, target, isComposing }) => {
  if (key === "Enter" && !isComposing && target.value.trim()) $("species").firstChild.click();
  if (key === "Escape") target.blur();
};
