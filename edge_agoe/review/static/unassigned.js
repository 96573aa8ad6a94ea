// The cards that could be from more than one camera, and the question of which.

import { $, act, ask, make, notify, plural, remember, rest, show, thumbnail } from "./page.js";

const NEW = ""; // no deployment has this name

export async function announceCards() {
  const { unassigned } = await ask("choices");
  $("question").hidden = !unassigned || !$("unassigned").hidden;
  $("question").textContent = `${plural(unassigned, "card")} unassigned. Say which deployment.`;
}

export async function openUnassigned() {
  const { count, cards, deployments } = await ask("cards");
  if (!count) return rest("Every card has its deployment.");
  const more = count > cards.length ? ` These are the first ${cards.length} of ${count}.` : "";
  $("unassigned").replaceChildren(
    make("p", { className: "heading" }, `Until a card has its deployment, it is in no effort, rate or history.${more}`),
    ...cards.map((card) => question(card, deployments)),
  );
  show("unassigned");
}

function question({ name, folder, images, first_image: first, last_image: last, suggestion, frames, known }, deployments) {
  const strip = (hashes, alt) => make("div", { className: "grid" }, ...hashes.map((sha256) => thumbnail(sha256, alt)));
  const option = ({ name, site, start, end }) => {
    const dates = start || end ? `${start?.slice(0, 10) ?? "?"} to ${end?.slice(0, 10) ?? "?"}` : "";
    return new Option([name, site !== name && site, dates].filter(Boolean).join(", "), name, false, name === suggestion);
  };
  const choice = make("select", { ariaLabel: `Deployment of ${name}`, className: "grow" });
  choice.append(new Option("A new deployment…", NEW), ...deployments.map(option));
  const fresh = make("input", { ariaLabel: "Its name", placeholder: "Its name", maxLength: 200 });
  choice.onchange = () => (fresh.hidden = !(fresh.required = choice.value === NEW));
  choice.onchange();
  const onsubmit = (submit) => {
    submit.preventDefault();
    act(() => assign(name, choice.value || fresh.value, choice.value === NEW));
  };
  return make(
    "form",
    { onsubmit },
    make("h2", {}, `Which deployment is ${name} from?`),
    make("p", { className: "heading" }, `${plural(images, "image")} from ${folder}${first ? `, ${first.slice(0, 10)} to ${last.slice(0, 10)}` : ""}`),
    strip(frames, `A frame of ${name}`),
    suggestion && make("p", { className: "heading" }, `It looks like ${suggestion}${known.length ? ":" : "."}`),
    strip(known, `A frame of ${suggestion}`),
    make("div", { className: "row" }, choice, fresh, make("button", { className: "primary" }, "Assign")),
  );
}

async function assign(card, deployment, isNew) {
  const { change } = await ask("cards", { card, deployment, is_new: isNew });
  remember(async () => `Undid: ${(await ask("cards/undo", { change })).description}.`, openUnassigned);
  notify(`Saved: ${card} is from ${deployment}.`);
  await openUnassigned();
}
