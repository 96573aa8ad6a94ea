// Who is labelling, and how the page looks. This browser remembers them.

import { $, stored } from "./page.js";

const settings = stored(localStorage, "settings", { ranger: "", theme: "", size: "" });
const form = $("settings").querySelector("form");

export const rangerName = () => settings.get().ranger.trim();

function apply() {
  const { theme, size } = settings.get();
  Object.assign(document.documentElement.dataset, { theme, size });
  $("you").textContent = rangerName() || "Name";
}

for (const [name, value] of Object.entries(settings.get())) form.elements[name].value = value;
form.oninput = () => {
  settings.set(Object.fromEntries(new FormData(form)));
  apply();
};
$("you").onclick = () => $("settings").showModal();
apply();
