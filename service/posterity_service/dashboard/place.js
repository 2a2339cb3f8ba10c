// What is being looked at lives in the URL: #/models/NAME?version=&series=&target=&horizon=&term=

export function place() {
  const url = new URL(location.hash.replace(/^#[/\\]*/, "/"), location.origin);
  const [, name] = url.pathname.match(/^\/models\/(.+)/) ?? [];
  const model = name && new URLSearchParams(`name=${name}`).get("name");
  return { ...Object.fromEntries(url.searchParams), model };
}

export function link({ model, ...choices }) {
  const query = String(new URLSearchParams(Object.entries(choices).filter(([, value]) => value)));
  return `#/models/${encodeURIComponent(model)}${query && "?"}${query}`;
}

export function go(changes) {
  location.hash = link({ ...place(), ...changes });
}
