// The deployments, and the question of which one an unassigned card is from.

import { remember } from "./answers.js";
import { $, act, addView, ask, go, load, make, notify, plural, show, thumbnail } from "./page.js";

const NEW = ""; // no deployment has this name
const FIELDS = {
  site: { label: "Site" },
  timezone: { label: "Time zone of the clock", placeholder: "+02:00" },
  start: { label: "Start", type: "date" },
  end: { label: "End", type: "date" },
  latitude: { label: "Latitude", placeholder: "60.51" },
  longitude: { label: "Longitude", placeholder: "8.25" },
};

addView("deployments", async () => {
  const { count, cards, deployments } = await load("deployments");
  const more = count > cards.length ? ` These are the first ${cards.length} of ${count}.` : "";
  $("deployments").replaceChildren(
    count ? make("p", { className: "heading" }, `Until a card has its deployment, it is in no effort, rate or history.${more}`) : "",
    ...cards.map((card) => question(card, deployments)),
    make("h2", {}, plural(deployments.length, "deployment")),
    ...deployments.map(entry),
  );
  $("question").hidden = true;
  show("deployments");
});

const days = (start, end) => (start || end ? `${start?.slice(0, 10) ?? "?"} to ${end?.slice(0, 10) ?? "?"}` : "");
const listed = (...parts) => parts.filter(Boolean).join(", ");

function submitting(task) {
  return (submit) => {
    submit.preventDefault();
    act(task);
  };
}

function question({ name, folder, images, first_image: first, last_image: last, suggestion, frames, known }, deployments) {
  const strip = (hashes, alt) => make("div", { className: "grid" }, ...hashes.map((sha256) => thumbnail(sha256, alt)));
  const option = ({ deployment, site, start, end }) =>
    new Option(listed(deployment, site !== deployment && site, days(start, end)), deployment, false, deployment === suggestion);
  const choice = make("select", { ariaLabel: `Deployment of ${name}`, className: "grow" });
  choice.append(new Option("A new deployment…", NEW), ...deployments.map(option));
  const fresh = make("input", { ariaLabel: "Its name", placeholder: "Its name", maxLength: 200 });
  choice.onchange = () => (fresh.hidden = !(fresh.required = choice.value === NEW));
  choice.onchange();
  const assign = () => {
    const deployment = choice.value || fresh.value;
    return change("assign", { card: name, deployment, is_new: choice.value === NEW }, `${name} is from ${deployment}`);
  };
  return make(
    "form",
    { onsubmit: submitting(assign) },
    make("h2", {}, `Which deployment is ${name} from?`),
    make("p", { className: "heading" }, listed(`${plural(images, "image")} from ${folder}`, days(first, last))),
    strip(frames, `A frame of ${name}`),
    suggestion && make("p", { className: "heading" }, `It looks like ${suggestion}${known.length ? ":" : "."}`),
    strip(known, `A frame of ${suggestion}`),
    make("div", { className: "row" }, choice, fresh, make("button", { className: "primary" }, "Assign")),
  );
}

// Only a field that was changed is sent, so a time of day that the field cannot show is kept.
function entry(given) {
  const { id, deployment, site, start, end, trap_nights: nights, images, images_outside_dates: outside } = given;
  const inputs = Object.entries(FIELDS).map(([name, { type = "text", placeholder = "" }]) =>
    make("input", { name, type, placeholder, defaultValue: String(given[name] ?? "").slice(0, type === "date" ? 10 : undefined) }),
  );
  const edited = () => inputs.filter((each) => each.value !== each.defaultValue).map((each) => [each.name, each.value]);
  const save = () =>
    edited().length ? change("describe", { deployment, changes: Object.fromEntries(edited()) }, `the details of ${deployment}`) : notify("Nothing has changed.");
  const facts = listed(site, days(start, end), nights !== null && plural(Math.round(nights), "trap-night"), outside && `${outside} images outside its dates`);
  return make(
    "details",
    {},
    make("summary", {}, make("b", {}, deployment), " ", make("small", {}, facts)),
    make(
      "form",
      { className: "fields", onsubmit: submitting(save) },
      ...inputs.map((input) => make("label", {}, FIELDS[input.name].label, input)),
      make("a", { href: `#browse?deployment=${id}` }, plural(images, "image")),
      make("button", { className: "primary" }, "Save"),
    ),
  );
}

async function change(path, body, summary) {
  const { change } = await ask(`deployments/${path}`, body);
  if (change) remember({ path: "deployments/undo", change, summary, address: "deployments" });
  notify(`Saved: ${summary}.`);
  await go("deployments");
}
