// What this ranger's answers in the queue are for.

import { $, CANT_TELL, EMPTY, ask, load, make, run, stored } from "./page.js";

const chosen = stored(localStorage, "goal", { kind: "teach" });

export const aim = chosen.get;

export function goalName() {
  const { kind, species } = aim();
  return { teach: "Teach the station", confirm: `Confirm ${species}`, rates: "Tighten the rates" }[kind];
}

export async function openGoal() {
  const { species } = await load("choices");
  const names = species.map(({ name }) => name).filter((name) => ![EMPTY, CANT_TELL, "animal"].includes(name));
  const fields = $("goal").elements;
  fields.species.replaceChildren(...names.map((name) => make("option", { value: name }, name)));
  fields.kind.querySelector("[value=confirm]").disabled = !names.length;
  for (const [name, value] of Object.entries(aim())) fields[name].value = value;
  fields.species.value ||= names[0] ?? "";
  await describe();
}

async function describe() {
  for (const label of $("goal").querySelectorAll(".of-history")) label.hidden = aim().kind !== "confirm";
  $("goal-progress").textContent = await ask("goal", aim()).then(({ progress }) => progress, ({ message }) => message);
}

$("goal").onsubmit = (event) => event.preventDefault();
$("goal").onchange = () => {
  if (!$("goal").reportValidity()) return;
  chosen.set(Object.fromEntries(new FormData($("goal"))));
  run(describe);
};
