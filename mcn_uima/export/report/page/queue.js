// The queue: a list of entries, and the panel of the selected one.

const ROWS_AT_ONCE = 100;

const mentionsIn = (list, entry) => (list === "all" ? entry.mentions : (entry.lists[list] ?? 0));

function sortedEntries(list) {
  const byPriority = ({ priority: a }, { priority: b }) => b[0] - a[0] || b[1] - a[1];
  const byMentions = (a, b) => mentionsIn(list, b) - mentionsIn(list, a);
  return entries
    .filter((entry) => mentionsIn(list, entry))
    .sort(list === "queue" ? byPriority : byMentions);
}

function matchesFilter(entry, words) {
  entry.filterText ??= [
    entry.text,
    entry.class,
    ...entry.answers
      .flatMap(({ before, after }) => [...before, ...after])
      .flatMap((id) => [id, nameOf(id)]),
  ]
    .join(" ")
    .toLowerCase();
  return words.every((word) => entry.filterText.includes(word));
}

// What the run did with the mentions that have these answers.
function runSummary(answers) {
  const results = distinct(answers.map(({ after }) => namesOf(after)));
  if (results.length > 1) return `${results.length} answers: ${results.join("; ")}`;
  const [answer] = answers;
  if (isStillHeld(answer)) return `Still holds ${results[0]}`;
  const isReplaced = answer.before.length && !isUnchanged(answer);
  return (isReplaced ? `${namesOf(answer.before)} → ` : "") + results[0];
}

function decisionSummary(entry) {
  const decision = decisionForText(entry);
  if (!decision)
    return `${number(coveredMentions(entry))} of ${number(entry.mentions)} decided one by one`;
  const isCorrection = entry.answers.some((answer) => textChangesOutput(decision.id, answer));
  return `${isCorrection ? "✎" : "✓"} ${nameOf(decision.id)}`;
}

function rowContent(entry, list) {
  const answers = entry.answers.filter((answer) => !(list in REASONS) || isInList(list, answer));
  const reason = list in REASONS ? list : answers[0].reasons[0];
  const count = distinct([mentionsIn(list, entry), entry.mentions])
    .map(number)
    .join(" of ");
  return [
    make("span.text", {}, entry.text, make("small", {}, classLabel(entry.class))),
    make("span.count", { title: "Mentions in this list" }, `× ${count}`),
    coveredMentions(entry)
      ? make(isDecided(list, entry) ? "span.decided" : "span.aside", {}, decisionSummary(entry))
      : make("span.aside", {}, runSummary(answers.length ? answers : entry.answers)),
    make(
      "span.reason",
      {},
      isDisputed(opinionsOnText(entry))
        ? tag("Disagreement", "warning")
        : reason && tag(REASONS[reason], reason),
    ),
  ];
}

class Queue {
  title = "Queue";
  list = "queue";
  // For each list, the entry that was last selected in it.
  selected = {};
  sorted = {};

  constructor() {
    this.filter = searchBox("Filter by text or concept", { oninput: () => this.onFilter() });
    this.undecidedOnly = make("input", {
      type: "checkbox",
      autocomplete: "off",
      onchange: () => {
        this.onFilter();
        focusSection();
      },
    });
    this.chips = make("div.chips", { role: "group", ariaLabel: "Lists" });
    this.status = aside();
    this.rows = make("div.scroll");
    this.pager = make("div.pager");
    this.panelSlot = make("div.slot");
    const filters = make(
      "div.filters",
      {},
      this.filter,
      make("label", {}, this.undecidedOnly, "Undecided only"),
    );
    this.element = make(
      "div.split.queue",
      { tabIndex: -1 },
      this.pager,
      make("section.card.list", {}, this.chips, filters, this.status, this.rows),
      this.panelSlot,
    );
  }

  count = () => counted(data.overview.lists.queue.texts, "text");

  onFilter() {
    drawAddress(addressOf("queue", { list: this.list }));
  }

  // An entry that the address names is shown even if the filters would hide it, as after Undo.
  draw({ list, entry, mention }) {
    if (Object.hasOwn(LISTS, list)) this.list = list;
    const wanted = entries[entry],
      all = (this.sorted[this.list] ??= sortedEntries(this.list));
    const words = this.filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    const isListed = (each) =>
      !(this.undecidedOnly.checked && isDecided(this.list, each)) &&
      (!words.length || matchesFilter(each, words));
    this.listed = all.filter((each) => each === wanted || isListed(each));
    this.index = this.listed.indexOf(wanted ?? this.selected[this.list]);
    if (this.index < 0) this.index = this.firstUndecided();
    const current = (this.selected[this.list] = this.listed[this.index]);
    this.drawList(all);
    const isSameEntry = !wanted && current && current === this.panel?.entry;
    this.drawPanel(current, isSameEntry ? this.parameters().mention : mention);
    return this.parameters();
  }

  firstUndecided() {
    const index = this.listed.findIndex((entry) => !isDecided(this.list, entry));
    return Math.max(index, 0);
  }

  parameters() {
    const { list, panel } = this,
      mention = panel?.mentions.indexOf(panel.mention);
    return {
      list,
      ...(panel && { entry: panel.entry.number }),
      ...(panel?.mentions.length > 1 && { mention }),
    };
  }

  drawList(all) {
    const { list, listed, index } = this,
      sizes = data.overview.lists;
    fill(
      this.chips,
      Object.keys(LISTS)
        .filter((name) => sizes[name].texts || name === list)
        .map((name) => {
          const chip = link(
            addressOf("queue", { list: name }),
            LISTS[name][0],
            make("span.count", {}, number(sizes[name].texts)),
          );
          chip.ariaCurrent = name === list;
          return chip;
        }),
    );
    const absent = sizes[list].texts - all.length;
    fill(
      this.status,
      `${LISTS[list][1]} `,
      make(
        "strong",
        {},
        `${number(all.filter((entry) => isDecided(list, entry)).length)} of ${counted(sizes[list].texts, "text")} decided.`,
      ),
      absent && ` The rarest ${number(absent)} did not fit on this page.`,
    );

    const start = index - (index % ROWS_AT_ONCE),
      end = start + ROWS_AT_ONCE;
    const jump = (label, to) =>
      make("button.small", { onclick: () => this.select(listed[to]) }, label);
    const row = (entry) =>
      make(
        "div.row",
        {
          role: "option",
          ariaSelected: entry === listed[index],
          onclick: () => {
            this.toggleList(false);
            this.select(entry);
          },
        },
        rowContent(entry, list),
      );
    fill(
      this.rows,
      start && jump("Earlier texts", start - 1),
      make("div", { role: "listbox", ariaLabel: "Texts" }, listed.slice(start, end).map(row)),
      listed[end] && jump("More texts", end),
    );
    this.showRow();

    fill(
      this.pager,
      make("button.small", { onclick: () => this.toggleList() }, `☰ ${LISTS[list][0]}`),
      aside(`${number(Math.min(index + 1, listed.length))} of ${counted(listed.length, "text")}`),
      make("button.small", { onclick: () => this.step(-1), disabled: !index }, "Previous"),
      make("button.small", { onclick: () => this.step(1), disabled: !listed[index + 1] }, "Next"),
    );
  }

  // A narrow window has room for the list or for the panel. A wide one always shows both.
  toggleList(isShown) {
    this.element.classList.toggle("listing", isShown);
    this.showRow();
    focusSection();
  }

  showRow() {
    this.rows.querySelector("[aria-selected=true]")?.scrollIntoView({ block: "nearest" });
  }

  drawPanel(entry, mentionNumber) {
    this.panel =
      entry &&
      new Panel(entry, {
        mention: mentionsOf(entry)[mentionNumber] ?? undecidedIn(this.list, entry)[0],
        onDecided: (isForOneMention) => this.onDecided(isForOneMention),
        onMention: () => history.replaceState(null, "", addressOf("queue", this.parameters())),
      });
    const message = this.filter.value.trim()
      ? "No text matches the filter."
      : "Nothing is left to review here.";
    fill(this.panelSlot, this.panel?.element ?? emptyPanel(message));
    this.panel?.showMention();
  }

  // Go on to the entry's next mention in this list, or else to the next undecided entry.
  onDecided(isForOneMention) {
    const { entry, mentions, mention } = this.panel;
    if (isForOneMention && !isDecided(this.list, entry)) {
      const open = undecidedIn(this.list, entry).map((each) => mentions.indexOf(each));
      const later = open.find((index) => index > mentions.indexOf(mention));
      return this.select(entry, { mention: later ?? open[0] });
    }
    const next = this.listed.slice(this.index + 1).find((each) => !isDecided(this.list, each));
    this.select(next ?? (this.undecidedOnly.checked ? undefined : entry));
  }

  select(entry, more) {
    visit(addressOf("queue", { list: this.list, ...(entry && { entry: entry.number }), ...more }), {
      replace: true,
    });
  }

  step(direction) {
    const entry = this.listed[this.index + direction];
    if (entry) this.select(entry);
  }
}

sections.set("queue", new Queue());
