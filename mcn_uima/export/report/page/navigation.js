// The sections and their addresses, such as "#queue?list=tie&entry=12", which make Back work.
//
// The browser's history stores addresses, so they hold only numbers and fixed words.

// A section has a `title` and an `element`, and may have a `count`. `draw(parameters)` shows the
// place that the parameters name, or else the section's last place, and returns its parameters.
// `step(direction)` moves to its next item, `panel` is the panel that it shows, and
// `filter` its search box. A section without a panel may have `handleKey`.
const sections = new Map();
let currentSection;

const addressOf = (name, parameters = {}) =>
  `#${name}?${new URLSearchParams(parameters)}`.replace(/\?$/, "");

function visit(address, { replace = false } = {}) {
  if (!replace && address !== location.hash) history.pushState(null, "", address);
  drawAddress(address);
  focusSection();
}

function drawAddress(address) {
  const [wanted, query] = address.slice(1).split("?");
  const name = sections.has(wanted) ? wanted : "overview";
  currentSection = sections.get(name);
  for (const section of sections.values()) section.element.hidden = section !== currentSection;
  const parameters = currentSection.draw(Object.fromEntries(new URLSearchParams(query)));
  history.replaceState(null, "", addressOf(name, parameters));
  fill(
    document.querySelector("nav"),
    [...sections].map(([other, { title, count }]) => {
      const tab = link(addressOf(other), title, count && make("span.count", {}, count()));
      tab.ariaCurrent = other === name ? "page" : null;
      return tab;
    }),
  );
}

const redraw = () => drawAddress(location.hash);

// Focus rests on the section, never on a button, where a stray key would press it.
const focusSection = () => currentSection.element.focus({ preventScroll: true });

function link(address, ...content) {
  const onclick = (event) => {
    event.preventDefault();
    event.stopPropagation();
    visit(address);
  };
  return make("a", { href: address, onclick }, content);
}

addEventListener("click", ({ target }) => target.closest("button") && focusSection());
addEventListener("popstate", () => visit(location.hash, { replace: true }));
