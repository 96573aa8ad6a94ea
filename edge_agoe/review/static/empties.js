// A grid of frames that the station calls empty, to confirm at once.

import { save } from "./answers.js";
import { drawBar, openBar } from "./bar.js";
import { $, Conflict, EMPTY, addView, go, load, make, notify, plural, rest, show, thumbnail } from "./page.js";
import { enlarge } from "./viewer.js";

addView("empties", async (from) => {
  const { frames, marked, before } = await load(from ? `empties?before=${from}` : "empties");
  if (!frames.length && !marked.length) return rest("No frame that the station calls empty is waiting.");
  const [address, notEmpty] = [from ? `empties/${from}` : "empties", new Set()];

  function tile(frame) {
    const caption = make("span", { className: "caption" }, EMPTY);
    const button = make("button", { className: "tile empty" }, thumbnail(frame.sha256, frame.file), caption);
    button.onclick = () => {
      if (!notEmpty.delete(frame)) notEmpty.add(frame);
      button.classList.toggle("empty", !notEmpty.has(frame));
      caption.textContent = notEmpty.has(frame) ? "not empty" : EMPTY;
      drawBar();
    };
    const zoom = make("button", { className: "corner", ariaLabel: `Zoom to ${frame.file}`, onclick: () => enlarge([frame]) }, "⤢");
    return make("div", {}, button, zoom);
  }

  function link({ sha256, file, event }) {
    const href = `#event/${event}?${new URLSearchParams({ frame: sha256, back: address })}`;
    return make("a", { href, className: "tile" }, thumbnail(sha256, file), make("span", { className: "caption" }, "Name it"));
  }

  const summary = () => `${plural(frames.length - notEmpty.size, "empty frame")}${notEmpty.size ? ` and ${notEmpty.size} not empty` : ""}`;
  const skip = () => go(`empties/${before}`);

  async function confirm() {
    const answers = frames.map((each) => [each.sha256, { version: each.version, seen: notEmpty.has(each) ? [] : [{ species: EMPTY }] }]);
    try {
      await save(Object.fromEntries(answers), summary(), address);
    } catch (error) {
      if (!(error instanceof Conflict)) throw error;
      notify(`${error.message} Here are those that are still open.`, "error");
      return go(address);
    }
    await skip();
  }

  $("marked").replaceChildren(...marked.map(link));
  $("tiles").replaceChildren(...frames.map(tile));
  [$("marked-part").hidden, $("empty-part").hidden] = [!marked.length, !frames.length];
  show("empties");
  if (frames.length) openBar({ tiles: [...$("tiles").children], state: () => ({ words: `Confirm ${summary()}` }), confirm, skip });
});
