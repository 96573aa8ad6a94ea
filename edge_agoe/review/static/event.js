// One event: its frames, and the ways to say what they show.

import { save, takeUndone } from "./answers.js";
import { drawBar, markSeen, openBar } from "./bar.js";
import { drawBoxes, onDrawn } from "./boxes.js";
import { Draft } from "./draft.js";
import { aim, goalName } from "./goal.js";
import { $, Conflict, EMPTY, addView, ask, brighten, describe, go, load, make, notify, percent, plural, show } from "./page.js";
import { Queue, aboutHidden } from "./queue.js";
import { openPicker, setChoices, speciesKeys } from "./species.js";
import { drawTags, onTagged, toggleTags } from "./tags.js";
import { currentFrame, look, openViewer, play, togglePlay, toggleZoom } from "./viewer.js";

const WHY = {
  doubtful: "The station is in doubt.",
  disputed: "The station and its teacher disagree.",
  typical: "The first of a common kind.",
  novel: "Unlike anything labelled.",
  random: "A random check. Please do not skip it.",
  marked: "A ranger says that it is not empty.",
  cell: "The likeliest to settle a cell of the history.",
  before: "It came just before a random check, and may be the same visit.",
};
// Well within the time for which the station keeps an event for this page.
const AHEAD_MILLISECONDS = 120_000;

const queue = new Queue("next");
let draft, byFrame, isSecond, active, ahead;

addView("queue", async (number) => {
  const early = ahead;
  ahead = null;
  if (number) return open(await load(`events?event=${number}`), `queue/${number}`, "queue");
  const isFresh = aim().kind === "teach" && early?.isDue && Date.now() - early.at < AHEAD_MILLISECONDS;
  const known = isFresh && (await early.reply);
  const next = known?.events?.length ? known : await queue.next();
  if (!next.events.length) return queue.end(next.progress ? `${next.progress} Choose another goal in Progress.` : "No event is waiting.", next);
  const [{ event }] = next.events;
  open(next, `queue/${event}`, "queue");
  if (next.ahead) ahead = { at: Date.now(), reply: askAhead(event) };
});

addView("event", async (number, parameters) => {
  const given = await load(`events?event=${number}`);
  open(given, `event/${number}?${parameters}`, parameters.get("back") ?? "browse", parameters.get("frame"));
});

// Its pictures come into the browser's cache meanwhile.
async function askAhead(event) {
  const next = await ask(...queue.question([event])).catch(() => null);
  for (const { sha256 } of next?.events[0]?.frames ?? []) new Image().src = `images/${sha256}`;
  return next;
}

// `address` shows this event again, and `afterwards` is where an answer leads.
function open({ events: [event], reason, progress, hidden, others = [] }, address, afterwards, frame) {
  [draft, byFrame, isSecond, active] = [Draft.resumed(event.frames, takeUndone()), false, false, null];
  const leave = () => {
    if (ahead) ahead.isDue = true;
    return go(afterwards);
  };
  async function confirm() {
    try {
      const news = await save(draft.answer(), `${draft.summary()} at ${event.site}, ${event.taken ?? "undated"}`, address, draft);
      if (news.length) ahead = null; // its guesses did not know this species
    } catch (error) {
      if (!(error instanceof Conflict)) throw error;
      notify(`${error.message} Here it is as it stands now.`, "error");
      return go(address);
    }
    await leave();
  }
  function skip() {
    if (afterwards === "queue") queue.skipped.push(event.event);
    return leave();
  }
  const company = others.length && `Also labelling: ${others.join(", ")}.`;
  $("event-title").textContent = `${event.site}, ${event.taken ?? "undated"}, ${plural(event.frames.length, "frame")}.`;
  $("event-why").textContent = [WHY[reason], company, aboutHidden(hidden)].filter(Boolean).join(" ");
  $("event-goal").textContent = progress ? `${goalName()}: ${progress}` : "";
  $("event-goal").hidden = !progress;
  $("event").dataset.event = event.event;
  $("strip").replaceChildren(...event.frames.map(tile));
  $("strip").scrollTo(0, 0);
  show("event");
  openPicker((picker) => $("named").before(picker), changing(choose));
  const state = () => ({ words: draft.isComplete ? `Confirm ${draft.summary()}` : null, missing: "Choose a species" });
  const tiles = [...$("strip").children];
  openBar({ tiles, state, confirm, skip, skipName: afterwards === "queue" ? "Skip" : "Back" });
  const wanted = event.frames.findIndex(({ sha256 }) => sha256 === frame);
  openViewer(draft, wanted < 0 ? clearest() : wanted, drawFrame, (place) => markSeen(tiles[place]));
  if (wanted >= 0) play(false);
  editBoxes(false);
  draw();
  ask("choices").then(setChoices, () => {});
}

// The picture turns to that frame, and the caption says whether it is empty.
function tile({ sha256, file }, place) {
  const picture = make("button", { onclick: () => turnTo(place) }, make("img", { src: `images/${sha256}`, alt: file }));
  const caption = make("button", { className: "caption", title: "Empty, or not", onclick: changing(() => draft.toggleEmpty(place)) });
  return make("div", { className: "tile" }, picture, caption);
}

// The frame with the largest sure box, or else the first that is not empty.
function clearest() {
  const merits = draft.frames.map(({ said }) => {
    const sizes = said.flatMap(({ boxes }) => boxes.map(([, , width, height, score]) => score * Math.sqrt(width * height)));
    return Math.max(0, ...sizes) + said.some(({ species }) => species !== EMPTY);
  });
  return merits.indexOf(Math.max(...merits));
}

const place = () => (byFrame ? currentFrame() : null);

// The species that the count's keys and the tags are about.
function subject() {
  const names = draft.species(place());
  return names.includes(active) ? active : (names.find((name) => name !== EMPTY) ?? names[0]);
}

function turnTo(where) {
  play(false);
  look(where);
  $("strip").children[currentFrame()].scrollIntoView({ block: "nearest" });
  draw();
}

function choose(species) {
  draft.choose(species, place(), isSecond);
  [active, isSecond] = [species, false];
}

function setScope(isFrame) {
  if ((byFrame = isFrame)) play(false);
}

function editBoxes(isOn) {
  $("edit-boxes").ariaPressed = String(isOn);
  $("boxes").classList.toggle("editing", isOn);
  if (!isOn) return;
  play(false);
  notify("Drag to draw a box. Tap one to drop it.");
}

function drawFrame() {
  const current = currentFrame();
  drawBoxes(draft.frames[current], draft.boxes(current), {
    drop: changing((box) => draft.dropBox(box, current)),
    rename: changing((box) => draft.renameBox(box, current)),
  });
  [...$("strip").children].forEach((each, where) => (each.firstChild.ariaCurrent = String(where === current)));
  $("scope").querySelector("span").textContent = byFrame ? `Frame ${current + 1}` : "Frame";
}

function draw() {
  drawFrame();
  draft.frames.forEach(({ seen, said: [first], version }, where) => {
    const isGuess = !version && first?.confidence && describe(seen) === describe([first]);
    const tile = $("strip").children[where];
    tile.classList.toggle("empty", seen[0]?.species === EMPTY);
    tile.lastChild.replaceChildren(make("span", {}, describe(seen) || "?"), " ", isGuess ? make("small", {}, percent(first.confidence)) : "");
  });
  for (const button of $("scope").querySelectorAll("[data-scope]")) {
    button.ariaPressed = String((button.dataset.scope === "frame") === byFrame);
  }
  $("second").ariaPressed = String(isSecond);
  const focused = document.activeElement.ariaLabel;
  $("named").replaceChildren(...draft.species(place()).filter((name) => name !== EMPTY).map(counter));
  [...$("named").querySelectorAll("button")].find(({ ariaLabel }) => focused && ariaLabel === focused)?.focus();
  drawTags(subject(), draft.tags(subject(), place()));
  drawBar();
}

// Each species has a count of its own.
function counter(species) {
  const [count, boxed] = [draft.count(species, place()), draft.boxed(species, place())];
  const button = (text, ariaLabel, change) => make("button", { ariaLabel, onclick: changing(change) }, text);
  return make(
    "div",
    { className: "segments" },
    make("button", { className: "grow", ariaPressed: String(species === subject()), onclick: changing(() => (active = species)) }, species),
    button("−", `Fewer ${species}`, () => step(species, -1)),
    make("span", { className: "count" }, count ? `×${count}` : boxed ? `${boxed} boxed` : "count"),
    button("+", `More ${species}`, () => step(species, 1)),
    button("✕", `Remove ${species}`, () => draft.remove(species, place())),
  );
}

function step(species, by) {
  const from = draft.count(species, place()) || draft.boxed(species, place());
  if (species !== EMPTY) draft.setCount((active = species), Math.max(0, from + by), place());
}

function changing(change) {
  return (...given) => {
    change(...given);
    draw();
  };
}

const dropWeakest = () => draft.boxes(currentFrame()).length && draft.dropBox(draft.boxes(currentFrame()).at(-1), currentFrame());

export const keys = {
  ...speciesKeys,
  ArrowLeft: () => turnTo(currentFrame() - 1),
  ArrowRight: () => turnTo(currentFrame() + 1),
  "+": changing(() => step(subject(), 1)),
  "=": changing(() => step(subject(), 1)),
  "-": changing(() => step(subject(), -1)),
  a: changing(() => (isSecond = !isSecond)),
  b: () => brighten((Math.floor(document.querySelector(".brightness").value) % 4) + 1),
  d: () => editBoxes($("edit-boxes").ariaPressed !== "true"),
  f: changing(() => setScope(!byFrame)),
  m: changing(() => (play(false), draft.toggleEmpty(currentFrame()))),
  p: changing(() => (setScope(false), editBoxes(false), togglePlay())),
  t: toggleTags,
  x: changing(() => (play(false), dropWeakest())),
  z: () => (draft.boxes(currentFrame()).length || turnTo(clearest()), toggleZoom()),
};

for (const [id, key] of Object.entries({ second: "a", play: "p", zoom: "z", "edit-boxes": "d" })) $(id).onclick = () => keys[key]();
for (const button of $("scope").querySelectorAll("[data-scope]")) {
  button.onclick = changing(() => setScope(button.dataset.scope === "frame"));
}
onDrawn(changing((edges) => draft.addBox(edges, currentFrame())));
onTagged(changing((name, value) => draft.setTag(subject(), name, value, place())));
