// What the forecasts of fitted series and of new members share.

import { fan, legend } from "../charts/fan.js";
import { el, fill, note, table } from "../dom.js";
import { number, period } from "../format.js";

/** Rows for `future`, in which each regressor keeps one value. */
export const heldRows = (outline, series, periods, values) =>
  Object.keys(values).length
    ? periods.map((time) => ({ ...series, ...values, [outline.time_column]: time }))
    : [];

export const listed = (values) =>
  Object.entries(values)
    .map(([name, value]) => `${name} at ${number(value)}`)
    .join(", ");

/** In a VAR, a target that is observed late has a nowcast up to the origin. */
function estimate(answer, target) {
  const parts = [...(answer.nowcasts ?? []), ...answer.forecasts].filter(
    (one) => one.target === target,
  );
  const joined = (level) => [level, parts.flatMap(({ quantiles }) => quantiles[level])];
  const quantiles = Object.fromEntries(Object.keys(parts[0].quantiles).map(joined));
  const [time, mean] = ["time", "mean"].map((field) => parts.flatMap((one) => one[field]));
  return { time, mean, quantiles, nowcast: parts.length > 1 };
}

function numbers({ time, mean, quantiles }) {
  const at = (level) => (n) => number(quantiles[level][n]);
  const columns = {
    Period: (n) => period(time[n]),
    Mean: (n) => number(mean[n]),
    "2.5%": at("0.025"),
    "10%": at("0.1"),
    Median: at("0.5"),
    "90%": at("0.9"),
    "97.5%": at("0.975"),
  };
  const body = el("div");
  const toggle = () => fill(body, table(columns, [...time.keys()]));
  return el("details", { toggle }, el("summary", {}, "As a table"), body);
}

/** A forecast's fan chart, with its notes and its numbers. */
export function outlook(answer, target, past, height, remark) {
  if (answer.skipped.length)
    return note(`This series is not forecast: ${answer.skipped[0].reason}.`);
  const ahead = estimate(answer, target);
  const origin = ahead.nowcast
    ? past.time[past.values.findLastIndex((value) => value != null)]
    : answer.origin;
  return [
    fan(`Forecast of ${target}`, height, ahead, { past, origin }),
    el("div.caption", {}, legend(ahead), note([remark, ...answer.notes].filter(Boolean).join(" "))),
    numbers(ahead),
  ];
}
