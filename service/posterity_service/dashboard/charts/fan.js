// Quantiles over time as bands around a median, after any observations.

import { el } from "../dom.js";
import { plot } from "./plot.js";

export const QUANTILES = [0.025, 0.1, 0.5, 0.9, 0.975];
const BANDS = [
  { name: "95%", low: "0.025", high: "0.975", colour: "outer" },
  { name: "80%", low: "0.1", high: "0.9", colour: "inner" },
];
const VALUE = ",.5~r";

function band(theme, { time: x, quantiles }, { name, low, high, colour }) {
  const edge = { x, mode: "lines", line: { width: 0, color: theme[colour] } };
  const hover = {
    name,
    customdata: quantiles[low],
    hovertemplate: `%{customdata:${VALUE}} to %{y:${VALUE}}`,
  };
  if (x.length === 1) {
    const span = quantiles[high][0] - quantiles[low][0];
    const error_y = { symmetric: false, array: [0], arrayminus: [span], width: 0, thickness: 12 };
    return [
      { ...edge, ...hover, y: quantiles[high], error_y: { ...error_y, color: theme[colour] } },
    ];
  }
  return [
    { ...edge, name: low, y: quantiles[low], hoverinfo: "skip" },
    { ...edge, ...hover, y: quantiles[high], fill: "tonexty", fillcolor: theme[colour] },
  ];
}

/** The median of rare counts is mostly 0, so their mean is drawn too. */
const ofCounts = ({ quantiles }) => Object.values(quantiles).flat().every(Number.isInteger);

function line(name, x, y, color, width, dash = "solid") {
  // A value between two gaps has no line, so it gets a dot.
  const size = y.map((_, n) => (y[n - 1] == null && y[n + 1] == null ? 6 : 0));
  const marker = { size, opacity: 1, line: { width: 0 } };
  const mode = size.some((dot, n) => dot && y[n] != null) ? "lines+markers" : "lines";
  return { name, x, y, mode, marker, line: { color, width, dash }, hovertemplate: `%{y:${VALUE}}` };
}

/** From the last observation to the first period ahead, so that the fan opens from a point. */
function bridge(theme, [time, value], { time: [next], quantiles }) {
  const quiet = { mode: "lines", hoverinfo: "skip" };
  const wedges = BANDS.map(({ low, high, colour }) => ({
    ...quiet,
    x: [time, next, next],
    y: [value, quantiles[low][0], quantiles[high][0]],
    line: { width: 0 },
    fill: "toself",
    fillcolor: theme[colour],
  }));
  const y = [value, quantiles["0.5"][0]];
  return [...wedges, { ...quiet, x: [time, next], y, line: { color: theme.accent, width: 2 } }];
}

/** `estimate` is {time, quantiles}, and `past` {time, values}. `origin` is where the future starts. */
export function fan(label, height, estimate, { past, origin } = {}) {
  const last = past?.values.findLastIndex((value) => value != null) ?? -1;
  const joined = last >= 0 && past.time[last] === origin;
  const future = { type: "rect", layer: "below", line: { width: 0 }, yref: "paper", y0: 0, y1: 1 };
  return plot(label, height, (theme) => ({
    data: [
      ...BANDS.flatMap((one) => band(theme, estimate, one)),
      ...(joined ? bridge(theme, [origin, past.values[last]], estimate) : []),
      line("Median", estimate.time, estimate.quantiles["0.5"], theme.accent, 2),
      ...(ofCounts(estimate)
        ? [line("Mean", estimate.time, estimate.mean, theme.accent, 2, "dot")]
        : []),
      ...(past ? [line("Observed", past.time, past.values, theme.ink, 1.5)] : []),
    ],
    layout: {
      hovermode: "x unified",
      hoverdistance: 4,
      xaxis: {
        type: typeof estimate.time[0] === "number" ? "linear" : "date",
        ...(typeof estimate.time[0] === "number" && wholeTicks(past?.time[0], estimate.time)),
        showgrid: false,
        showline: true,
        spikecolor: theme.muted,
        spikethickness: -1,
        spikedash: "dot",
      },
      yaxis: { separatethousands: true, nticks: 7 },
      shapes:
        last < 0
          ? []
          : [{ ...future, x0: origin, x1: estimate.time.at(-1), fillcolor: theme.future }],
    },
  }));
}

function wholeTicks(first, time) {
  const short = time.at(-1) - (first ?? time[0]) < 12;
  return { tickformat: "d", hoverformat: "d", ...(short && { dtick: 1 }) };
}

export function legend(estimate) {
  const mean = ofCounts(estimate) && { mean: "Mean" };
  const keys = { observed: "Observed", median: "Median", ...mean, inner: "80%", outer: "95%" };
  return el(
    "ul.legend",
    {},
    Object.entries(keys).map(([key, text]) => el(`li.${key}`, {}, text)),
  );
}
