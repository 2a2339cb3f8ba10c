// A forest plot: for each row a median, with its 80% and 95% intervals.

import { literal, plot } from "./plot.js";

const ROW_HEIGHT = 26;
const LETTER_WIDTH = 7;

function shortened(text, most) {
  const letters = [...text];
  if (letters.length <= most) return text;
  return `${letters.slice(0, most >> 1).join("")}…${letters.slice(1 - (most >> 1)).join("")}`;
}

/** Each of `rows` is {label, quantiles, marked}; a marked one stands out. */
export function forest(title, rows) {
  const at = (level) => rows.map(({ quantiles }) => quantiles[level]);
  const y = rows.map((_, n) => n);
  return plot(title, 36 + ROW_HEIGHT * rows.length, (theme, width) => {
    const color = rows.map(({ marked }) => (marked ? theme.new : theme.accent));
    const interval = (low, high, thickness) => ({
      type: "bar",
      orientation: "h",
      y,
      base: at(low),
      x: rows.map(({ quantiles }) => quantiles[high] - quantiles[low]),
      width: thickness / ROW_HEIGHT,
      marker: { color, line: { width: 0 } },
      hoverinfo: "skip",
    });
    const medians = {
      name: "Median",
      mode: "markers",
      x: at("0.5"),
      y,
      marker: { color, size: 10, line: { color: theme.card, width: 1 } },
      text: rows.map(({ label }) => literal(label)),
      customdata: rows.map(({ quantiles }) => [quantiles["0.1"], quantiles["0.9"]]),
      hovertemplate:
        "%{text}<br>%{x:.3~g} (80%: %{customdata[0]:.3~g} to %{customdata[1]:.3~g})<extra></extra>",
    };
    const most = Math.round((0.4 * width) / LETTER_WIDTH);
    return {
      data: [interval("0.025", "0.975", 1.5), interval("0.1", "0.9", 4.5), medians],
      layout: {
        barmode: "overlay",
        hovermode: "y",
        xaxis: { zeroline: true, zerolinecolor: theme.muted, rangemode: "tozero", nticks: 7 },
        yaxis: {
          tickvals: y,
          ticktext: rows.map(({ label }) => literal(shortened(label, most))),
          tickfont: { color: theme.ink },
          range: [rows.length - 0.5, -0.5],
          showgrid: false,
        },
      },
    };
  });
}
