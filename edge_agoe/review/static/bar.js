// Confirm, the one control that saves. It waits until every frame has been on the screen.

import { $, act, key, plural } from "./page.js";

// A second tap, meant for the last screen, comes within this.
const GLANCE_MILLISECONDS = 500;

let unseen = new Set();
let offer, glance, observer;

// Each tile holds a frame's <img>. `state` gives the answer's words, or null while there is none.
export function openBar({ tiles, state, confirm, skip, skipName = "Skip" }) {
  offer = { state, confirm, skip };
  unseen = new Set(tiles);
  observer?.disconnect();
  observer = new IntersectionObserver((entries) => entries.forEach(noteInView), { threshold: [0, 0.7] });
  for (const tile of tiles) observer.observe(tile);
  clearTimeout(glance);
  glance = setTimeout(() => ((glance = null), drawBar()), GLANCE_MILLISECONDS);
  $("skip").replaceChildren(`${skipName} `, key("S"));
  $("bar").hidden = false;
  drawBar();
}

function noteInView({ target, intersectionRatio }) {
  const picture = target.querySelector("img");
  picture.onload = intersectionRatio >= 0.7 ? () => markSeen(target) : null;
  if (picture.naturalWidth) picture.onload?.();
}

export function markSeen(tile) {
  if (unseen.delete(tile)) drawBar();
}

export function drawBar() {
  const { words, missing } = offer.state();
  const text = unseen.size ? `Show ${plural(unseen.size, "more frame")} ` : `${words ?? missing} `;
  $("confirm").replaceChildren(text, key("↵"));
  $("confirm").disabled = !unseen.size && !words;
  $("confirm").ariaDisabled = String(Boolean(glance) || $("confirm").disabled);
}

export function pressConfirm() {
  if ($("bar").hidden || glance) return;
  const [next] = unseen;
  if (!next) return offer.state().words && act(offer.confirm);
  const picture = next.querySelector("img");
  if (picture.complete && !picture.naturalWidth) picture.src = picture.getAttribute("src"); // it failed to come
  next.scrollIntoView({ block: "start" });
}

export const pressSkip = () => $("bar").hidden || act(offer.skip);

$("confirm").onclick = pressConfirm;
$("skip").onclick = pressSkip;
