// Setting, pausing and removing the schedule.

import { act, action } from "../actions.js";
import { modelPath } from "../api.js";
import { card, el, field, fill, note, whenChanged } from "../dom.js";
import { when } from "../format.js";

export const nextRefit = (schedule) => (schedule?.paused ? "Paused" : when(schedule?.next));

function status(schedule) {
  if (!schedule) return "There is none, so the model is refitted only on request.";
  return schedule.paused ? "Paused." : ["The next refit is ", when(schedule.next), "."];
}

export function schedule(name) {
  const path = `${modelPath(name)}/schedule`;
  const cron = el("input", { required: true, placeholder: "0 3 * * MON", spellcheck: "false" });
  const zone = el("input", { required: true, spellcheck: "false" });
  const [state, buttons] = [note(), el("div.actions")];
  let paused = false;

  function submit(event) {
    event.preventDefault();
    act("The schedule is saved.", "PUT", path, { cron: cron.value, timezone: zone.value, paused });
  }

  const showFields = whenChanged((...values) => ([cron.value, zone.value] = values));
  const update = whenChanged((schedule) => {
    paused = schedule?.paused ?? false;
    showFields(schedule?.cron ?? "", schedule?.timezone ?? "UTC");
    fill(state, status(schedule));
    fill(
      buttons,
      schedule && [
        paused
          ? action("Resume", "The schedule is resumed.", "POST", `${path}/resume`)
          : action("Pause", "The schedule is paused.", "POST", `${path}/pause`),
        action("Remove", "The schedule is removed.", "DELETE", path),
      ],
    );
  });

  const controls = el("div.actions", {}, el("button", {}, "Save"), buttons);
  const form = el(
    "form.controls",
    { submit },
    field("Cron", cron),
    field("Time zone", zone),
    controls,
  );
  return { node: card("schedule", "Schedule", null, state, form), update };
}
