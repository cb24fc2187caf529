// Helpers that build elements and format numbers.

// `tag` may have classes, as in "p.aside". Strings become text nodes, and are never parsed as markup.
function make(tag, properties, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = Object.assign(document.createElement(name), properties);
  element.classList.add(...classes);
  return fill(element, ...children);
}

// Children may be nested in arrays. False values are left out.
function fill(element, ...children) {
  const fragment = new DocumentFragment();
  for (const child of children.flat(Infinity)) if (child) fragment.append(child);
  element.replaceChildren(fragment);
  return element;
}

const byId = (id) => document.getElementById(id);
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const distinct = (values) => [...new Set(values)];
const number = new Intl.NumberFormat("en").format;
const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const classLabel = (name) => name?.replace(/^.*\./, "").replace(/(.)Mention$/, "$1");
const aside = (...children) => make("p.aside", {}, children);
const keyHint = (name) => make("kbd", { ariaHidden: "true" }, name);
const tag = (label, kind = "plain") => make(`span.tag.${kind}`, {}, label);
const card = (tag, title, ...children) => make(tag, {}, make("h2", {}, title), children);

function bar(kind, share, title = "", side = "width") {
  const element = make(`span.bar.${kind}`, { title });
  element.style[side] = percent(share);
  return element;
}

function table(headings, rows) {
  const row = (tag, cells) =>
    make(
      "tr",
      {},
      cells.map((content) => make(tag, {}, content)),
    );
  return make(
    "table",
    {},
    row("th", headings),
    rows.map((cells) => row("td", cells)),
  );
}

// Gives the element the class "more" while it has content below, since browsers may hide scrollbars.
function cueScrolling(element) {
  const update = () =>
    element.classList.toggle(
      "more",
      element.scrollHeight - element.scrollTop - element.clientHeight > 4,
    );
  element.onscroll = update;
  new ResizeObserver(update).observe(element);
  new MutationObserver(update).observe(element, { childList: true, subtree: true });
  return element;
}

// Without `autocomplete`, the browser would store what is typed here, which may be patient text.
function searchBox(label, properties) {
  return make("input", {
    type: "search",
    ariaLabel: label,
    placeholder: label,
    autocomplete: "off",
    spellcheck: false,
    ...properties,
  });
}
