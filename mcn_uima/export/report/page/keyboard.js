// The keys. Only Enter decides. Letters go to the concept search, so stray typing does no harm.

const KEYS = [
  [
    ["↑", "↓"],
    "Go to the previous or next text. In a note, the next mention. In the concept search, the next result",
  ],
  [["←", "→"], "Select the previous or next mention"],
  [["1", "9"], "Choose a candidate"],
  [["0"], "Choose “No concept”"],
  [["="], "Choose “Keep what the producer said”"],
  [["A", "Z"], "Type to search for a concept by name, synonym or id"],
  [["Enter"], "Accept the choice for every mention of the text"],
  [["⇧ Enter"], "Accept it for the selected mention only"],
  [["Ctrl Z"], "Undo the last decision, and go back to it"],
  [["/"], "Filter the list"],
  [["Esc"], "Leave the filter, or clear the concept search"],
];
const ARROWS = { ArrowUp: -1, ArrowDown: 1, ArrowLeft: -1, ArrowRight: 1 };
const TYPING_PAUSE_MS = 400;

let lastShortcut = { key: "", time: -Infinity };

function undo() {
  if (!undoSteps.length) return;
  const { description, address } = undoLastChange();
  visit(address, { replace: address.split("?")[0] === location.hash.split("?")[0] });
  showNotice(`Undone: ${description}.`);
}

// Each of these handlers returns false for a key that it leaves to the browser.
function keyInConceptSearch({ key, shiftKey, repeat }, panel) {
  if (key === "ArrowUp" || key === "ArrowDown") return panel.stepChoice(ARROWS[key]);
  if (key === "Escape") return panel.endSearch();
  if (key !== "Enter") return false;
  if (repeat) return;
  const isFirstEnter = panel.query && !panel.chosen && panel.choices.length;
  return isFirstEnter ? panel.stepChoice(1) : panel.accept(shiftKey);
}

function keyInFilter({ key }) {
  if (!["Enter", "Escape", "ArrowDown"].includes(key)) return false;
  currentSection.toggleList?.(false);
  focusSection();
}

function keyInSection({ key, shiftKey, repeat, timeStamp, target }, section) {
  const { panel, filter } = section;
  if (key === "/" && filter) {
    section.toggleList?.(true);
    return filter.focus();
  }
  if (!panel || (target.matches("a, button, [type=checkbox]") && ["Enter", " "].includes(key)))
    return false;
  // Where the list hides the panel, only the arrows work, and any other key shows the panel.
  if (!panel.element.offsetParent && !(key in ARROWS)) {
    return (key === "Enter" || lengthOf(key) === 1) && section.toggleList(false);
  }
  if (key === "Enter") return repeat || panel.accept(shiftKey);
  if (key === "Escape") return panel.endSearch();
  if (key in ARROWS) {
    const isSideways = key === "ArrowLeft" || key === "ArrowRight";
    return isSideways && !panel.isInNote
      ? panel.stepMention(ARROWS[key])
      : section.step(ARROWS[key]);
  }
  if (lengthOf(key) > 1 || key === " ") return false;
  // A key right after a shortcut shows that the reviewer is typing, such as a numeric id.
  const typed = (timeStamp - lastShortcut.time < TYPING_PAUSE_MS ? lastShortcut.key : "") + key;
  const isShortcut = typed === key && panel.chooseByShortcut(key);
  lastShortcut = { key, time: isShortcut ? timeStamp : -Infinity };
  if (!isShortcut) panel.startSearch(typed);
}

function handleKey(event) {
  const { target, key } = event,
    { panel } = currentSection;
  const isTyping = target.matches("[type=search]");
  if (event.ctrlKey || event.metaKey) {
    const isUndo = key.toLowerCase() === "z" && !event.shiftKey && !(isTyping && target.value);
    // Paste goes to whichever field has the focus.
    if (key.toLowerCase() === "v" && !isTyping) panel?.search.focus();
    return isUndo && undo();
  }
  if (event.altKey || event.isComposing || target.matches("select")) return false;
  if (lengthOf(key) > 1 && key !== "Shift") lastShortcut.time = -Infinity;
  if (target === panel?.search) return keyInConceptSearch(event, panel);
  return isTyping ? keyInFilter(event) : keyInSection(event, currentSection);
}

addEventListener("keydown", (event) => {
  if (currentSection && handleKey(event) !== false) event.preventDefault();
});

// The second click of a double click would land on the next entry's button, before it was seen.
addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !event.target.closest(".once")) return;
    event.stopPropagation();
    focusSection();
  },
  { capture: true },
);

byId("undo").onclick = undo;
