// Calls to the service. Paths are relative, so the page also works under a proxy's prefix.

import * as tokens from "./token.js";

export class Declined extends Error {
  passing = true;
}

/** A `passing` one may not happen again. */
const failure = (message, passing) => Object.assign(new Error(message), { passing });

export async function call(method, path, body, token = tokens.kept()) {
  const headers = {
    ...(body && { "Content-Type": "application/json" }),
    ...(token && { Authorization: `Bearer ${token}` }),
  };
  const response = await fetch(path, { method, headers, body: JSON.stringify(body) }).catch(() => {
    throw failure("The service does not answer.", true);
  });
  if (response.status === 401) {
    const entered = await tokens.ask(Boolean(token));
    if (!entered) throw new Declined("This needs a token.");
    return call(method, path, body, entered);
  }
  if (!response.ok) {
    const { detail } = await response.json().catch(() => ({}));
    throw failure(detail ?? `The service answered ${response.status}.`, response.status >= 429);
  }
  if (token) tokens.keep(token);
  return response.status === 204 ? null : response.json();
}

export const modelPath = (name) => `v1/models/${encodeURIComponent(name)}`;

/** Questions name their version, so that no chart mixes two. */
export const get = ({ model, version }, route, query) =>
  call("GET", `${modelPath(model)}/${route}?${new URLSearchParams({ ...query, version })}`);

export const ask = ({ model, version }, route, body) =>
  call("POST", `${modelPath(model)}/${route}`, { ...body, version });
