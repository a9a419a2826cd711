// Draws descriptions of elements, changing only what differs, so that focus and scrolling survive.
// Nothing here parses markup: a string is always a text node.

/**
 * @typedef {string | number | boolean | null | undefined | ((event: Event) => void)} Property
 * @typedef {{ tag: string, props: Record<string, Property>, children: Drawn[] }} View
 * @typedef {View | string} Drawn
 * @typedef {Drawn | false | null | undefined} Part
 * @typedef {Part | Part[]} Child
 */

/** What each node was last drawn from. @type {WeakMap<Node, Drawn>} */
const drawn = new WeakMap();

/**
 * Describes an element, named as in `button.row`. `key` tells it from its siblings across draws.
 * @param {string} name
 * @param {Record<string, Property>} [props]
 * @param {...Child} children
 * @returns {View}
 */
export function h(name, props = {}, ...children) {
  const [tag = "div", ...classes] = name.split(".");
  if (typeof props.class === "string") classes.push(props.class);
  const kept = children.flat().flatMap((child) => (child ? [child] : []));
  return { tag, props: { ...props, class: classes.join(" ").trim() || null }, children: kept };
}

/**
 * Makes `parent` hold `views`.
 * @param {Element} parent
 * @param {Drawn[]} views
 */
export function draw(parent, views) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const node of [...parent.childNodes].reverse()) {
    const name = identity(drawn.get(node));
    const alike = spare.get(name) ?? [];
    alike.push(node);
    spare.set(name, alike);
  }
  const nodes = views.map((view) => update(spare.get(identity(view))?.pop() ?? create(view), view));
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {Drawn | undefined} view */
const identity = (view) => (typeof view === "object" ? `${view.tag} ${String(view.props.key)}` : typeof view);

/** @param {Drawn} view @returns {ChildNode} */
const create = (view) =>
  typeof view === "string" ? document.createTextNode("") : document.createElement(view.tag);

/** @param {ChildNode} node @param {Drawn} view */
function update(node, view) {
  const old = drawn.get(node);
  if (old === view) return node;
  drawn.set(node, view);
  if (typeof view === "string") {
    node.textContent = visible(view);
  } else if (node instanceof HTMLElement) {
    const before = typeof old === "object" ? old.props : {};
    draw(node, view.children);
    for (const name of Object.keys({ ...before, ...view.props })) {
      if (name !== "key" && before[name] !== view.props[name]) set(node, name, view.props[name]);
    }
  }
  return node;
}

/** @param {HTMLElement} element @param {string} name @param {Property} value */
function set(element, name, value) {
  if (name.startsWith("on") || name === "value") Reflect.set(element, name, value);
  else if (name === "style") element.style.cssText = String(value ?? "");
  else if (value == null || (value === false && !name.startsWith("aria-"))) element.removeAttribute(name);
  else element.setAttribute(name, String(value));
}

/** Spells out the characters that would hide in a line, or reorder it. @param {string} text */
const visible = (text) =>
  text.replace(/(?!\t)[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, (sign) =>
    sign === "\n" ? "\\n" : sign === "\r" ? "\\r" : `\\u{${sign.charCodeAt(0).toString(16)}}`,
  );
