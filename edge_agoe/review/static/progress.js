// What the labels have bought.

import { openGoal } from "./goal.js";
import { $, addView, load, make, percent, plural, show } from "./page.js";

const when = (text) => new Date(text).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
const note = (text) => make("p", { className: "heading" }, text);
const row = (name, ...cells) => make("tr", {}, make("th", {}, name), ...cells.map((cell) => make("td", {}, cell)));

addView("progress", async () => {
  const now = await load("progress");
  const machine = now.by_machine ? `, and another model ${now.by_machine.toLocaleString("en")}` : "";
  await openGoal();
  $("figures").replaceChildren(
    make("h2", {}, "How often the station was right"),
    note("Each guess is the one that stood before its label. The queue picks hard events, so these are on the low side."),
    make("p", { id: "checks" }, checks(now)),
    now.months.length ? make("table", { id: "months" }, ...now.months.map(month)) : "",
    make("p", {}, season(now.season)),
    now.species.length ? bySpecies(now.species) : "",
    make("h2", {}, "What learning has bought"),
    make("p", {}, now.benefit.join(" ")),
    make("p", {}, now.second_looks_due && `The teacher has yet to see ${plural(now.second_looks_due, "image")}.`),
    make("h2", {}, "Labels"),
    make("p", {}, `Of ${plural(now.images, "image")}, rangers have labelled ${now.by_ranger.toLocaleString("en")}${machine}.`),
    now.labels.length ? make("table", { id: "labels" }, row("Species", "Images"), ...now.labels.map(([name, count]) => row(name, count.toLocaleString("en")))) : "",
    make("p", {}, now.labels_change && `The latest was given on ${when(now.labels_change)}. Each reaches the predictions within seconds.`),
    make("h2", {}, "The model"),
    make("p", {}, `It has run ${plural(now.rounds, "round")} of learning.`),
    make("p", {}, modelChange(now.model_change)),
    make("p", {}, !now.daemon && "The daemon is not running, so no images come in and no rounds start."),
  );
  show("progress");
});

// Only a prediction that came before its label, and that could name a species, says how good the station is.
function checks({ by_ranger: labelled, checked }) {
  if (!labelled) return "No label has checked a prediction yet.";
  const why = `The other ${(labelled - checked).toLocaleString("en")} had no species to check: they were labelled before the station knew two, were called only “animal”, or are “can't tell”. Later labels will count.`;
  return `Of ${plural(labelled, "labelled image")}, ${checked.toLocaleString("en")} checked a guess. ${labelled > checked ? why : ""}`;
}

function month([name, right, checked]) {
  const cells = [
    make("meter", { value: right / checked, ariaLabel: name }),
    percent(right / checked),
    make("small", {}, `of ${checked}`),
  ];
  return row(name, ...cells);
}

function season({ share, low, high, coverage }) {
  const part = coverage > 0.995 ? "the whole season" : `the ${percent(coverage)} of the season that is fully labelled`;
  return share !== null && `Over ${part}: about ${percent(share)} (95% interval: ${percent(low)} to ${percent(high)}).`;
}

function bySpecies(species) {
  const share = (value) => (value === null ? "–" : percent(value));
  return make(
    "table",
    { id: "by-species" },
    row("Species", "Precision", "Recall", "Frames"),
    ...species.map(([name, { precision, recall, labelled }]) => row(name, share(precision), share(recall), String(labelled))),
  );
}

function modelChange(change) {
  return change ? `It last changed on ${when(change.at)}. ${change.why}` : "It still has its starting weights.";
}
