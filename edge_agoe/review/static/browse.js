// All the events, the newest first, through the filters.

import { $, ask, describe, make, percent, plural, run, show, thumbnail } from "./page.js";

const fields = $("filters").elements;
let before;

export async function openBrowse() {
  const { species, deployments } = await ask("choices");
  fill(fields.species, species.map(({ name }) => [name, name]).sort());
  fill(fields.deployment, Object.entries(deployments));
  await load(false);
  show("browse");
}

function fill(select, options) {
  const chosen = select.value;
  select.replaceChildren(new Option("Any", ""), ...options.map(([value, text]) => new Option(text, value)));
  select.value = options.some(([value]) => value === chosen) ? chosen : "";
}

async function load(isOlder) {
  const query = new URLSearchParams(fields.confidence.value);
  for (const [name, value] of new FormData($("filters"))) {
    if (value && name !== "confidence") query.set(name, value);
  }
  if (isOlder) query.set("before", before);
  const page = await ask(`events?${query}`);
  before = page.before;
  $("cards")[isOlder ? "append" : "replaceChildren"](...page.events.map(card));
  $("older").hidden = before === null;
  $("no-cards").hidden = $("cards").children.length > 0;
}

function card({ event, camera, taken, size, cover, said }) {
  const [first] = said;
  const isChecked = first?.source === "ranger";
  const who = isChecked ? "✓ ranger" : `machine ${first?.confidence ? percent(first.confidence) : ""}`;
  return make(
    "a",
    { href: `#event/${event}` },
    thumbnail(cover, ""),
    make("b", {}, describe(said) || "unknown"),
    first && make("small", { className: isChecked ? "ranger" : "machine" }, who),
    make("small", {}, taken ?? "undated"),
    make("small", {}, `${plural(size, "frame")}, ${camera}`),
  );
}

$("filters").onchange = () => run(() => load(false));
$("filters").onsubmit = (submit) => submit.preventDefault();
$("older").onclick = () => run(() => before && load(true));
