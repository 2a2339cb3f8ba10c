// A plotly chart as an element that follows its width and the colour scheme.

import { el } from "../dom.js";

const scheme = matchMedia("(prefers-color-scheme: dark)");
const CONFIG = { displayModeBar: false, showTips: false, doubleClick: "reset" };
const COLOURS = [
  "ink",
  "muted",
  "line",
  "card",
  "accent",
  "inner",
  "outer",
  "future",
  "bad",
  "new",
];

/** plotly reads tags and entities in every label, so a user's text goes through here. */
export const literal = (text) =>
  String(text).replace(/[&<>]/g, (mark) => `&#${mark.charCodeAt(0)};`);

class Plot extends HTMLElement {
  #observer = new ResizeObserver(() => this.#draw());
  #draw = () => {
    const style = getComputedStyle(this);
    const theme = Object.fromEntries(
      COLOURS.map((key) => [key, style.getPropertyValue(`--${key}`)]),
    );
    const width = this.clientWidth;
    if (!width) return;
    const { data, layout } = this.figure(theme, width);
    const axis = {
      gridcolor: theme.line,
      linecolor: theme.line,
      showline: false,
      zeroline: false,
      automargin: true,
    };
    const common = {
      width,
      height: this.clientHeight,
      margin: { t: 8, r: 8, b: 28, l: 8, pad: 6 },
      font: { family: style.fontFamily, size: 12, color: theme.muted },
      hoverlabel: { bgcolor: theme.card, bordercolor: theme.line, font: { color: theme.ink } },
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      showlegend: false,
      dragmode: false,
    };
    const axes = { xaxis: { ...axis, ...layout.xaxis }, yaxis: { ...axis, ...layout.yaxis } };
    Plotly.react(this.firstChild, data, { ...common, ...layout, ...axes }, CONFIG);
  };

  connectedCallback() {
    this.#observer.observe(this);
    scheme.addEventListener("change", this.#draw);
  }

  disconnectedCallback() {
    this.#observer.disconnect();
    scheme.removeEventListener("change", this.#draw);
    Plotly.purge(this.firstChild);
  }
}
customElements.define("posterity-plot", Plot);

/** `figure(theme, width)` gives {data, layout}. `label` is what a screen reader says. */
export function plot(label, height, figure) {
  const node = el("posterity-plot", { role: "img", "aria-label": label }, el("div"));
  node.style.height = `${height}px`;
  return Object.assign(node, { figure });
}
