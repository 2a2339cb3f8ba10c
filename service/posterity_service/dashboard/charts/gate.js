// A diagnostic from version to version, against the gate's limit.

import { plot } from "./plot.js";

/** `lines` maps each name to its figure for a version. The axis takes in `ideal` and any `limit`. */
export function gateChart(title, versions, { lines, format, ideal, limit }) {
  const x = versions.map(({ version }) => version);
  const values = Object.values(lines).flatMap((figure) => versions.map(figure));
  const all = [ideal, limit, ...values].filter((value) => value != null);
  const [low, high] = [Math.min(...all), Math.max(...all)];
  const margin = 0.14 * (high - low);
  const ticks = x.filter((_, n) => (x.length - 1 - n) % Math.ceil(x.length / 5) === 0);
  const across = { type: "line", name: "limit", xref: "paper", x0: 0, x1: 1, y0: limit, y1: limit };
  return plot(title, 128, (theme) => ({
    data: Object.entries(lines).map(([name, figure], n) => ({
      name,
      x,
      y: versions.map(figure),
      mode: "lines+markers",
      line: { color: theme.accent, width: 1.5, dash: n ? "dot" : "solid" },
      marker: {
        color: versions.map(({ passed }) => (passed ? theme.accent : theme.bad)),
        symbol: versions.map(({ passed }) => (passed ? "circle" : "x") + (n ? "-open" : "")),
        size: 7,
      },
      hovertemplate: `v%{x}: ${name} %{y:${format}}<extra></extra>`,
    })),
    layout: {
      xaxis: {
        tickvals: ticks,
        ticktext: ticks.map((version) => `v${version}`),
        range: [x[0] - 0.5, x.at(-1) + 0.5],
        showgrid: false,
      },
      yaxis: { range: [low - margin, high + margin], tickformat: format, nticks: 4 },
      shapes: limit ? [{ ...across, line: { color: theme.bad, width: 1, dash: "4px,3px" } }] : [],
    },
  }));
}
