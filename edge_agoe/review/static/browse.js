// All the events, the latest first, through the filters. The address holds those, and this tab the place.

import { $, addView, describe, go, isBusy, load, main, make, percent, plural, run, show, stored, thumbnail } from "./page.js";

const MOST_RELOADED = 1000;

const fields = $("filters").elements;
const place = stored(sessionStorage, "browse", {});
const tab = document.querySelector("nav a[href='#browse']");
let address, next, shown;

tab.hash = place.get().address ?? "browse";

addView("browse", async (_, parameters) => {
  const { species, deployments } = await load("choices");
  fill(fields.species, species.map(({ name }) => [name, name]).sort(), parameters.get("species"));
  fill(fields.deployment, Object.entries(deployments), parameters.get("deployment"));
  for (const field of fields) field.value = parameters.get(field.name) ?? "";
  [address, shown] = [location.hash.slice(1), new Set()];
  const { count = 0, top = 0 } = place.get().address === address ? place.get() : {};
  tab.hash = address;
  place.set({ address, count, top });
  $("cards").replaceChildren();
  await add({ count: Math.min(count, MOST_RELOADED) });
  show("browse");
  main.scrollTo(0, top);
});

// A filter whose value is no longer known still shows, and still applies.
function fill(select, options, chosen) {
  const all = chosen && !options.some(([value]) => value === chosen) ? [...options, [chosen, chosen]] : options;
  select.replaceChildren(new Option("Any", ""), ...all.map(([value, text]) => new Option(text, value)));
}

const chosen = () => [...new FormData($("filters"))].filter(([, value]) => value);

async function add(paging) {
  const query = new URLSearchParams(fields.confidence.value);
  for (const [name, value] of [...chosen(), ...Object.entries(paging)]) if (name !== "confidence") query.set(name, value);
  const page = await load(`browse?${query}`);
  next = page.next;
  $("cards").append(...page.events.filter(({ event }) => !shown.has(event) && shown.add(event)).map(card));
  $("older").hidden = next === null;
  $("no-cards").hidden = shown.size > 0 || next !== null;
}

function card({ event, site, taken, size, cover, said }) {
  const [first] = said;
  const isChecked = first?.source === "ranger";
  const who = isChecked ? "✓ ranger" : `machine ${first?.confidence ? percent(first.confidence) : ""}`;
  return make(
    "a",
    { href: `#event/${event}?${new URLSearchParams({ back: address })}` },
    thumbnail(cover, ""),
    make("b", {}, describe(said) || "unknown"),
    first && make("small", { className: isChecked ? "ranger" : "machine" }, who),
    make("small", {}, taken ?? "undated"),
    make("small", {}, `${plural(size, "frame")}, ${site}`),
  );
}

function notePlace() {
  if (!$("browse").hidden && !isBusy()) place.set({ address, count: shown.size, top: main.scrollTop });
}

main.addEventListener("scroll", notePlace);
$("cards").onclick = notePlace;
$("filters").onchange = () => run(() => go(`browse?${new URLSearchParams(chosen())}`));
$("filters").onsubmit = (submit) => submit.preventDefault();
$("older").onclick = () => run(() => next && add({ start: next }));
