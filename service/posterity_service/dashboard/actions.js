// Changing something: make the call, say how it went, and have the page look again.

import { call } from "./api.js";
import { el, fill, problem } from "./dom.js";

const toast = document.querySelector("#toast");
let fading;

/** `done` is what to say on success. A refusal stays until it is dismissed. */
export async function act(done, ...request) {
  try {
    await call(...request);
    clearTimeout(fading);
    fill(toast, el("p", {}, done));
    fading = setTimeout(() => fill(toast), 4000);
  } catch (error) {
    clearTimeout(fading);
    fill(toast, problem(error.message), el("button", { click: () => fill(toast) }, "Dismiss"));
  }
  dispatchEvent(new Event("acted"));
}

/** A button that acts. A second press while it waits does nothing. */
export function action(label, done, ...request) {
  async function click({ currentTarget: button }) {
    if (button.ariaDisabled) return;
    button.ariaDisabled = "true";
    await act(done, ...request);
    button.ariaDisabled = null;
  }
  return el("button", { type: "button", click }, label);
}
