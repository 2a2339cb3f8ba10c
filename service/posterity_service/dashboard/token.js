// The token: asked for when a call is refused, and kept for this tab alone.

const KEY = "posterity-token";
const dialog = document.querySelector("dialog");
let asking;

export const kept = () => sessionStorage.getItem(KEY);
export const keep = (token) => sessionStorage.setItem(KEY, token);

/** What the user enters, or null if they decline. Calls refused together share one question. */
export function ask(refused) {
  return (asking ??= new Promise((resolve) => {
    const input = dialog.querySelector("input");
    dialog.querySelector(".problem").hidden = !refused;
    dialog.returnValue = "";
    dialog.onclose = () => {
      resolve(dialog.returnValue === "use" ? input.value.trim() : null);
      input.value = "";
      asking = null;
    };
    dialog.showModal();
  }));
}
