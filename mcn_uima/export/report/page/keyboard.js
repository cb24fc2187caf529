// The keys. Only Enter decides. Letters go to a search, so stray typing does no harm.

const KEYS = [
  [
    ["↑", "↓"],
    "Go to the previous or next text. In a note, the next mention. In the concept search, the next result",
  ],
  [["←", "→"], "Select the previous or next mention"],
  [["1", "5"], "Choose the model's first to fifth candidate"],
  [["6", "9"], "Choose another concept, such as one of the producer's that the model did not rank"],
  [["0"], "Choose “No concept”"],
  [["="], "Choose “Keep what the producer said”"],
  [["A", "Z"], "Type to search: for a concept in the queue, and for notes among the notes"],
  [
    ["Enter"],
    "Accept the choice for every mention of the text. If the selected mention has its own decision, change that",
  ],
  [["⇧ Enter"], "Accept it for the selected mention only"],
  [["Ctrl Z"], "Undo the last decision since the last download, and go back to it"],
  [["/"], "Filter the list"],
  [["Esc"], "Leave the filter, or clear the concept search"],
];
const ARROWS = { ArrowUp: -1, ArrowDown: 1, ArrowLeft: -1, ArrowRight: 1 };
const TYPING_PAUSE_MS = 400;
// So many digits without a pause are a numeric id. Fewer are a choice and its corrections.
const DIGITS_OF_AN_ID = 4;

let typedDigits = { text: "", time: -Infinity };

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
  return isFirstEnter ? panel.stepChoice(1) : panel.accept(shiftKey || panel.isEnterForOne);
}

function keyInFilter({ key, shiftKey, target }) {
  if (key === "Enter" && target === sections.get("notes").filter)
    return currentSection.turn(shiftKey ? -1 : 1);
  if (!["Enter", "Escape", "ArrowDown"].includes(key)) return false;
  currentSection.toggleList?.(false);
  focusSection();
}

function keyInSection(event, section) {
  const { key, shiftKey, repeat, target } = event,
    { panel, filter } = section;
  if (key === "/" && filter) {
    section.toggleList?.(true);
    return filter.focus();
  }
  if (target.matches("a, button, [type=checkbox]") && ["Enter", " "].includes(key)) return false;
  if (!panel) return section.handleKey ? section.handleKey(event) : false;
  // Where the list hides the panel, only the arrows work, and any other key shows the panel.
  if (!panel.element.offsetParent && !(key in ARROWS)) {
    return (key === "Enter" || lengthOf(key) === 1) && section.toggleList(false);
  }
  if (key === "Enter") return repeat || panel.accept(shiftKey || panel.isEnterForOne);
  if (key === "Escape") return panel.endSearch();
  if (key in ARROWS) {
    const isSideways = key === "ArrowLeft" || key === "ArrowRight";
    return isSideways && !panel.isInNote
      ? panel.stepMention(ARROWS[key])
      : section.step(ARROWS[key]);
  }
  if (lengthOf(key) > 1 || key === " ") return false;
  const isQuick = event.timeStamp - typedDigits.time < TYPING_PAUSE_MS;
  const typed = (isQuick ? typedDigits.text : "") + key;
  if (/^[\d=]$/.test(key) && typed.length < DIGITS_OF_AN_ID) {
    typedDigits = { text: typed, time: event.timeStamp };
    return panel.chooseByShortcut(key);
  }
  if (!panel.isInNote) return panel.startSearch(typed);
  filter.value = typed;
  filter.focus();
  section.onSearch();
}

function handleKey(event) {
  const { target, key } = event,
    { panel } = currentSection;
  const isTyping = target.matches("[type=search], #reviewer");
  if (event.ctrlKey || event.metaKey) {
    const isUndo = key.toLowerCase() === "z" && !event.shiftKey && !(isTyping && target.value);
    // Paste goes to whichever field has the focus.
    if (key.toLowerCase() === "v" && !isTyping) panel?.search.focus();
    return isUndo && undo();
  }
  if (event.altKey || event.isComposing || target.matches("select")) return false;
  if (lengthOf(key) > 1 && key !== "Shift") typedDigits.time = -Infinity;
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
