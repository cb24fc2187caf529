// A work list: its entries on the left, and the current one's panel on the right.

const ROWS_AT_ONCE = 100;
const PURPOSES = {
  changed: "The model replaced the producer's concepts, or removed some of them.",
  uncertain: `Several concepts tie, or the link's probability is below ${data.overview.uncertain}.`,
  cuiless: "No concept passed the threshold. Choosing CUI-less clears the producer's concepts.",
};

function searchable(entry) {
  const concepts = candidatesOf(entry).flatMap(({ id, name }) => [id, name]);
  return [entry.text, entry.class, ...concepts].join(" ").toLowerCase();
}

function rowContent(entry) {
  const [answer] = entry.answers, chosen = decisionOn(entry);
  const label = ({ id, name }) => name ?? id;
  const differs = answer.before.length && !answer.unchanged && answer.outcome !== "confirmed";
  const after = heldBy(answer).map(label).join(", ") || label(CUILESS);
  const before = differs ? `${answer.before.map(label).join(", ")} → ` : "";
  return [
    make("span.text", {}, entry.text, make("small", {}, shortClass(entry.class))),
    make("span.count", {}, number(entry.mentions)),
    chosen
      ? make("span.decided", {}, `✓ ${label(chosen)}`)
      : make("span.aside", {}, before + after),
    make("span.figure", {}, `p ${answer.probability.toFixed(2)}`),
  ];
}

function listSection(name) {
  const list = data.lists[name], haystacks = list.entries.map(searchable);
  const rows = make("div.rows", { role: "listbox", ariaLabel: list.title });
  const panel = make("section.card.panel", { ariaLabel: "Entry" }), status = aside();
  const more = make("button.more", { onclick: () => select(rows.children.length) }, "Show more");
  const search = make("input", {
    type: "search", ariaLabel: "Search", ariaKeyShortcuts: "/", autocomplete: "off",
    placeholder: "Search texts, classes, concepts and ids", spellcheck: false, oninput: filter,
    onkeydown: (event) => {
      if (!["Enter", "ArrowDown"].includes(event.key)) return;
      event.preventDefault();
      select(current);
    },
  });
  let found, current;

  function filter() {
    const words = search.value.toLowerCase().split(/\s+/);
    found = list.entries.filter((_, i) => words.every((word) => haystacks[i].includes(word)));
    const absent = list.texts - list.entries.length;
    fill(status,
      `${PURPOSES[name]} ${counted(found.length, "text")} with `,
      `${counted(sum(found.map((entry) => entry.mentions)), "mention")}.`,
      absent && ` Left out, also of the search: the rarest ${counted(absent, "text")}.`);
    fill(rows);
    show(0);
  }

  function show(index) {
    Object.assign(rows.children[current] ?? {}, { ariaSelected: false, tabIndex: -1 });
    current = Math.max(0, Math.min(index, found.length - 1));
    const drawn = rows.children.length;
    if (current >= drawn) {
      rows.append(...found.slice(drawn, current + ROWS_AT_ONCE).map((entry, i) =>
        make("div.row", { role: "option", tabIndex: -1, onclick: () => select(drawn + i) },
          rowContent(entry))));
    }
    more.hidden = rows.children.length === found.length;
    Object.assign(rows.children[current] ?? {}, { ariaSelected: true, tabIndex: 0 });
    fill(panel, found.length ? entryPanel(found[current], decided) : aside("Nothing to review."));
    panel.scrollTop = 0;
  }

  function select(index) {
    show(index);
    rows.children[current]?.focus();
  }

  function decided(concept) {
    fill(rows.children[current], rowContent(found[current]));
    select(concept ? current + 1 : current);
  }

  rove(rows, (step) => select(current + step));
  filter();
  const keys = make("p.aside.keys", {},
    key("↑"), key("↓"), "move ", key("1"), "…", key("9"), "pick ", key("I"), "type an id ",
    key("/"), "search");
  return make("div.split", {},
    make("section.card.list", {}, search, status, make("div.scroll", {}, rows, more), keys), panel);
}
