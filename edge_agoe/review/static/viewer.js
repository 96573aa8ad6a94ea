// The large picture: playing a burst, and zooming.

import { onStage } from "./boxes.js";
import { $, stored } from "./page.js";

const FRAME_MILLISECONDS = 300;
const ZOOM = 3;
const MOST_ZOOM = 8;

const plays = stored(localStorage, "plays", !matchMedia("(prefers-reduced-motion: reduce)").matches);
let draft, current, timer, followsAnimal, listeners;

export const currentFrame = () => current;

// `onLook` is called for each frame that is turned to, and `onSeen` once its picture has come.
export function openViewer(given, first, onLook, onSeen) {
  [draft, listeners] = [given, { onLook, onSeen }];
  zoom(false);
  look(first);
  play(plays.get());
}

export function look(place) {
  const shown = (current = (place + draft.frames.length) % draft.frames.length);
  const { sha256, file } = draft.frames[shown];
  const { onLook, onSeen } = listeners;
  const src = `images/${sha256}${isZoomed() ? "?full=1" : ""}`;
  Object.assign($("picture"), { src, alt: file, onload: () => isInView() && onSeen(shown) });
  if (followsAnimal) zoomToAnimal();
  onLook();
}

export function play(isOn) {
  clearInterval(timer);
  const step = () => ($("event").hidden ? play(false) : $("picture").complete && look(current + 1));
  timer = isOn && draft.frames.length > 1 && setInterval(step, FRAME_MILLISECONDS);
  $("play").ariaPressed = String(Boolean(timer));
  $("play").disabled = draft.frames.length < 2;
}

export function togglePlay() {
  plays.set(!timer);
  play(!timer);
}

const isZoomed = () => $("zoom").ariaPressed === "true";
const isInView = () => !document.hidden && $("stage").getBoundingClientRect().top >= 0;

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
  const [[left, top], [right, bottom]] = [[x, y], [x + width, y + height]].map((at) => onStage(draft.frames[current], ...at));
  const factor = Math.min(MOST_ZOOM, Math.max(1, 2 / 3 / Math.max(right - left, bottom - top)));
  zoom(true, (left + right) / 2, (top + bottom) / 2, factor);
}

// With no point given, it goes to the animal, and follows it from frame to frame.
export function toggleZoom(...point) {
  const isOn = !isZoomed();
  play(false);
  followsAnimal = isOn && !point.length;
  zoom(isOn, ...point);
  look(current);
}

// For the grids: these frames in turn, over the page.
export function enlarge(frames) {
  const picture = $("large").querySelector("img");
  let place = 0;
  const turn = () => {
    const { sha256, file } = frames[place++ % frames.length];
    Object.assign(picture, { src: `images/${sha256}${frames.length > 1 ? "" : "?full=1"}`, alt: file });
  };
  const turning = frames.length > 1 && setInterval(turn, FRAME_MILLISECONDS);
  turn();
  $("large").onclose = () => clearInterval(turning);
  $("large").showModal();
}

$("picture").onclick = ({ offsetX, offsetY, target }) => toggleZoom(offsetX / target.clientWidth, offsetY / target.clientHeight);
