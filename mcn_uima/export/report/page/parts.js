// The data, and the small parts that every section uses. The scripts are joined into one module.

const data = JSON.parse(document.getElementById("data").textContent);

const OUTCOMES = {
  confirmed: ["Confirmed", "had the winning concept"],
  narrowed: ["Narrowed", "had several concepts, and now has fewer"],
  ambiguous: ["Ambiguous", "several concepts tie"],
  linked: ["Linked", "had no concept"],
  changed: ["Changed", "had other concepts"],
  overridden: ["Overridden", "by the site's table"],
  cuiless: ["CUI-less", "nothing above the threshold"],
  kept: ["Kept", "left with the producer's concepts"],
  not_covered: ["Not covered", "of a class outside the model"],
  no_code: ["No code", "its concept has none for the IRI prefix"],
  faulty: ["Faulty", "marked wrongly in the document"],
};
const CUILESS = { id: "CUI-less", name: "No concept", valid: true };

// Strings become text nodes. Nothing in this page is ever parsed as markup.
function make(tag, properties, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = Object.assign(document.createElement(name), properties);
  element.classList.add(...classes);
  return fill(element, ...children);
}

function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const number = (n) => n.toLocaleString("en");
const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const shortClass = (name) => name?.replace(/^.*\./, "").replace(/(.)Mention$/, "$1");
const aside = (...children) => make("p.aside", {}, children);
const key = (name) => make("kbd", { ariaHidden: "true" }, name);

function bar(kind, share, title = "", side = "width") {
  const element = make(`span.bar.${kind}`, { title });
  element.style[side] = percent(share);
  return element;
}

function conceptLabel({ id, name }) {
  return make("span.concept", {}, name && `${name} `, make("code", {}, id));
}

const isLeftAlone = (answer) => answer.probability === null;

// The concepts that a mention holds after the run.
const heldBy = (answer) => answer.concept ? [answer.concept] : answer.after;

// The decision that accepts what a mention now holds. Null for a tie, or if it was left alone.
function resultOf(answer) {
  const held = heldBy(answer);
  if (isLeftAlone(answer) || answer.outcome === "ambiguous" || held.length > 1) return null;
  return held[0] ?? CUILESS;
}

// Arrow keys move through a list that is one stop for Tab.
function rove(container, select) {
  container.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1 }[event.key];
    if (step && !event.altKey) {
      event.preventDefault();
      select(step);
    }
  });
}
