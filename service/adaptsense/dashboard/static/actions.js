// Things that the user does: changes that are confirmed first, and downloads.
import { el, field, fill, notice } from "./dom.js";
import { sentence } from "./format.js";

/** Ask, then `act`. A refusal shows in the dialog, which stays open. With `word`, the user must type it. */
export function confirm({ title, text, verb, word, act }) {
  const problem = el("div.stack");
  const go = el("button.primary", { disabled: Boolean(word) }, verb);
  const typed =
    word &&
    field(
      `Type ${word} to confirm`,
      el("input", { oninput: (event) => (go.disabled = event.target.value !== word) }),
    );
  async function submit(event) {
    event.preventDefault();
    go.disabled = true;
    try {
      await act();
      dialog.close();
    } catch (error) {
      fill(problem, notice("bad", "That did not work", sentence(error.message)));
      go.disabled = false;
    }
  }
  const cancel = el("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  const form = el(
    "form.stack",
    { onsubmit: submit },
    el("h2", title),
    el("p", text),
    typed,
    problem,
    el("div.tools", cancel, go),
  );
  const dialog = el("dialog", { onclose: () => dialog.remove(), "aria-label": title }, form);
  document.getElementById("page").append(dialog);
  dialog.showModal();
}

/** As plain bytes, so that the browser saves them and never opens them with the dashboard's rights. */
export function download(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  el("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}
