// Elements from plain values. A string is always text, never markup.

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);
const recipes = new WeakMap(); // by element, what it was made from

/** `el("p.note", {title}, ...children)`. Attributes are optional; empty children and attributes are dropped. */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const given = {
    class: classes.join(" ") || null,
    ...(children[0]?.constructor === Object && children.shift()),
  };
  const attributes = Object.entries(given).filter(([, value]) => value != null && value !== false);
  const node = document.createElement(tag);
  for (const [name, value] of attributes) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...present(children));
  recipes.set(node, [tag, attributes, children]);
  return node;
}

/**
 * Make an empty node show these children, now and at each later call. Vue changes only what differs, listeners
 * included, so focus, scrolling and selected text outlive a poll. The node gets copies: keep no child to change it.
 */
export function fill(node, ...children) {
  const focused = document.activeElement;
  Vue.render(Vue.h(Vue.Fragment, children.map(virtual)), node);
  if (node.contains(focused) && focused !== document.activeElement) focused.focus(); // its row has moved
}

function virtual(child) {
  // What is absent keeps its place, and a list its own, so that their neighbours stay the same elements.
  if (Array.isArray(child)) return Vue.h(Vue.Fragment, child.map(virtual));
  if (!recipes.has(child)) return child || child === 0 ? String(child) : null;
  const [tag, attributes, children] = recipes.get(child);
  const prop = (name) => (name.startsWith("on") ? `on${name[2].toUpperCase()}${name.slice(3)}` : name);
  const props = Object.fromEntries(attributes.map(([name, value]) => [prop(name), value]));
  return Vue.h(tag, props, children.map(virtual));
}

export function card(title, hint, ...body) {
  return el("section.card", { "aria-label": title }, heading(title, hint), body);
}

/** `tools` stand at the right of the title. */
export function heading(title, hint, ...tools) {
  return el("header", el("div", el("h2", title), hint && el("p.hint", hint)), el("div.tools", tools));
}

/** A heading that starts with "#" marks a column of numbers. A row is an array of cells, or `{cells, marked, key}`. */
export function table(headings, rows) {
  const cell = (tag, column) => (headings[column].startsWith("#") ? `${tag}.number` : tag);
  const line = (row) =>
    el(
      row.marked ? "tr.marked" : "tr",
      { key: row.key },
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

export const button = (text, onclick, more) => el("button", { type: "button", onclick, ...more }, text);

export const field = (label, control, hint) => el("label.field", label, control, hint && small(hint));

export const pairs = (values) => values.map((value) => [value, value]);
