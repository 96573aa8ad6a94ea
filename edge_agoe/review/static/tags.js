// The fields for one species' tags.

import { $, make } from "./page.js";

const fields = () => [...document.querySelectorAll("#tag-fields input")];

// A field that the ranger adds stays for the next events.
function addField(name) {
  if (!fields().some((field) => field.name === name)) $("own-tags").append(make("label", {}, name, make("input", { name })));
}

export function drawTags(species, tags) {
  Object.keys(tags).forEach(addField);
  for (const field of fields()) field.value = Object.hasOwn(tags, field.name) ? tags[field.name] : "";
  const values = fields().map(({ value }) => value).filter(Boolean);
  $("tags").hidden = !species;
  $("tags-set").textContent = `of ${species}${values.length ? `: ${values.join(", ")}` : ""}`;
}

export function onTagged(listener) {
  $("tag-fields").oninput = ({ target }) => listener(target.name, target.value);
}

export function toggleTags() {
  $("tags").open = !$("tags").open;
  if ($("tags").open) fields()[0].focus();
}

$("tags").onkeydown = ({ key, target }) => ["Enter", "Escape"].includes(key) && target.matches("input") && target.blur();
$("new-tag").onchange = ({ target }) => {
  if (target.value.trim()) addField(target.value.trim());
  target.value = "";
  fields().at(-1).focus();
};
