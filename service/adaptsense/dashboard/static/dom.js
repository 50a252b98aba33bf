// Elements from plain values. A string is always text, never markup.

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** `el("p.note", {title}, ...children)`. Attributes are optional; empty children and attributes are dropped. */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...present(children));
  return node;
}

/**
 * Give a node these children, but leave in place whatever is unchanged, so that focus, scrolling and selected
 * text outlive a poll. A kept control keeps its old listener: let its attributes name all that it acts on.
 */
export function fill(node, ...children) {
  const label = node.contains(document.activeElement) && document.activeElement.getAttribute("aria-label");
  merge(node, [...el("div", children).childNodes]);
  // A control that went with its row is found again by its label.
  if (label && !node.contains(document.activeElement))
    node.querySelector(`[aria-label="${CSS.escape(label)}"]`)?.focus();
}

function merge(node, fresh) {
  const old = [...node.childNodes];
  fresh.forEach((child, index) => {
    const twin = old[index];
    if (!twin) return node.append(child);
    if (child instanceof HTMLDetailsElement) child.open = twin.open;
    if (twin.isEqualNode(child)) return;
    const container = child instanceof Element && !child.matches("button, select");
    if (container && twin.cloneNode().isEqualNode(child.cloneNode()))
      return merge(twin, [...child.childNodes]);
    const focused = twin === document.activeElement && twin.tagName === child.tagName;
    twin.replaceWith(child);
    if (focused) child.focus();
  });
  old.slice(fresh.length).forEach((child) => child.remove());
}

export function card(title, hint, ...body) {
  return el("section.card", { "aria-label": title }, heading(title, hint), body);
}

/** `tools` stand at the right of the title. */
export function heading(title, hint, ...tools) {
  return el("header", el("div", el("h2", title), hint && el("p.hint", hint)), el("div.tools", tools));
}

/** A heading that starts with "#" marks a column of numbers. A row is an array of cells, or `{cells, marked}`. */
export function table(headings, rows) {
  const cell = (tag, column) => (headings[column].startsWith("#") ? `${tag}.number` : tag);
  const line = (row) =>
    el(
      row.marked ? "tr.marked" : "tr",
      (row.cells ?? row).map((value, at) => el(cell("td", at), [value])),
    );
  const head = el(
    "tr",
    headings.map((text, at) => el(cell("th", at), text.replace(/^#/, ""))),
  );
  return el("div.scroll", el("table", el("thead", head), el("tbody", rows.map(line))));
}

/** `level` is good, caution, bad or neutral. Each has its own sign, so colour is never the only cue. */
export const badge = (level, text) => el(`span.badge.${level}`, text);
export const empty = (...text) => el("p.empty", text);
export const small = (...text) => el("small", text);
export const tile = (title, value, ...notes) =>
  el(
    "div.tile",
    el("h3", title),
    el("div.value", value),
    present(notes).map((note) => el("p", note)),
  );

/** One of a few options, as `[value, text]` pairs. */
export function choices(label, options, chosen, choose) {
  const button = ([value, text]) =>
    el(
      "button",
      { type: "button", "aria-pressed": String(value === chosen), onclick: () => choose(value) },
      text,
    );
  return el("div.choices", { role: "group", "aria-label": label }, options.map(button));
}

export function select(label, options, chosen, choose) {
  return el(
    "select",
    { "aria-label": label, onchange: (event) => choose(event.target.value) },
    options.map(([value, text]) => el("option", { value, selected: value === chosen }, text)),
  );
}

export const notice = (level, title, ...lines) =>
  el(
    `div.notice.${level}`,
    el("h2", title),
    present(lines).map((line) => el("p", line)),
  );

export const field = (label, control, hint) => el("label.field", label, control, hint && small(hint));

export const pairs = (values) => values.map((value) => [value, value]);
