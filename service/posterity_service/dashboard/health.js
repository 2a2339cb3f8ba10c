// A model's health, in a word and a colour.

import { el } from "./dom.js";

export const underWay = (refit) => ["queued", "running"].includes(refit?.status);
export const pill = (tone, text) => el(`span.pill.${tone}`, {}, text);

/** [tone, words]. What most needs attention wins. */
export function verdict({ champion, held, refit }) {
  if (underWay(refit)) return ["busy", champion ? "Refitting" : "Fitting"];
  if (!champion) return refit ? ["bad", "No champion"] : ["idle", "Not fitted"];
  if (refit?.status === "failed") return ["bad", "Refit failed"];
  if (held) return ["warn", "Held"];
  if (refit?.status === "rejected" && refit.version !== champion.version) {
    return ["warn", "Refit rejected"];
  }
  return ["good", "Healthy"];
}
