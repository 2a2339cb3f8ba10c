// Numbers, times and keys as people read them.

import { el } from "./dom.js";

const known = (format) => (value) => (value == null ? "–" : format(value));
const styled = (options) => known(new Intl.NumberFormat("en", options).format);

export const whole = styled({ maximumFractionDigits: 0 });
export const number = styled({ maximumSignificantDigits: 5 });
export const percent = styled({ style: "percent" });
export const fixed = (value, digits) => known((given) => given.toFixed(digits))(value);
export const duration = known((s) =>
  s < 120 ? `${s.toFixed(s < 10 ? 1 : 0)} s` : `${whole(s / 60)} min`,
);
export const period = known((label) => String(label).replace(/T(\d\d:\d\d)(:00(?!\.))?/, " $1"));
export const seriesName = (keys) =>
  Object.entries(keys)
    .map((pair) => pair.join(" "))
    .join(", ");
export const kindName = (kind) =>
  ({ regression: "Regression", counts: "Counts", var: "VAR" })[kind];

const UNITS = { day: 86400, hour: 3600, minute: 60 };
const words = new Intl.RelativeTimeFormat("en");

function relative(instant) {
  const seconds = (new Date(instant) - Date.now()) / 1000;
  const [unit, size] = Object.entries(UNITS).find(([, size]) => Math.abs(seconds) >= size) ?? [];
  if (unit) return words.format(Math.round(seconds / size), unit);
  return seconds > 5 ? "within a minute" : "just now";
}

/** "3 hours ago", which `refreshTimes` keeps true. */
export const when = known((datetime) =>
  el("time", { datetime, title: new Date(datetime).toLocaleString() }, relative(datetime)),
);

export function refreshTimes() {
  for (const node of document.querySelectorAll("time")) node.textContent = relative(node.dateTime);
}
